"""Great Expectations suites for the book, the graph and the table. They see totals by area, never a policy."""

import gc
import json
import logging
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import polars as pl

from mlflow_bym2.errors import InputError, examples
from mlflow_bym2.schema.book import BookSettings, Check, SuiteResult
from mlflow_bym2.schema.evidence import sha256
from mlflow_bym2.tables import limits

TARGETS = ("book", "graph", "table")
_PACKAGE = Path(__file__).parents[1]
_SUITE_BYTES = 10 * 2**20


@dataclass(frozen=True)
class Suite:
    name: str
    target: str
    digest: str
    expectations: tuple[dict[str, Any], ...]

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            limits.hold(path.stat().st_size, _SUITE_BYTES, f"the suite {path}", "bytes", "Split it.")
            document = json.loads(path.read_bytes())
            expectations, meta = tuple(map(dict, document["expectations"])), document.get("meta") or {}
            name, target = str(document.get("name") or path.stem), meta.get("target", "book")
        except (OSError, ValueError, RecursionError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path} cannot be read as a Great Expectations suite in JSON: {error}") from None
        if target not in TARGETS or not expectations:
            raise InputError(f"The suite {path} needs expectations, and a meta.target among {examples(TARGETS)}.")
        # Of the content, so that line ends and indentation do not break a policy's pin.
        return cls(name, target, sha256(json.dumps([target, expectations], sort_keys=True).encode()), expectations)

    @classmethod
    def built_in(cls, target: str) -> Self:
        """A wheel holds the suites inside the package, and a checkout beside it."""
        folder = _PACKAGE / "expectations"
        return cls.read((folder if folder.is_dir() else _PACKAGE.parent / "expectations") / f"{target}.json")

    def load(self) -> list[Any]:
        """One by one, since a suite loaded whole drops a misspelt expectation without an error."""
        _import_library()
        from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

        loaded = []
        for at, given in enumerate(self.expectations):
            fields = {key: value for key, value in given.items() if key not in ("id", "rendered_content")}
            try:
                loaded.append(ExpectationConfiguration(**fields | {"meta": {"at": at}}).to_domain_obj())
            except Exception as error:  # The library raises errors of many unrelated types here.
                reason = " ".join(str(error).split())[:300]
                raise InputError(f"In the suite {self.name!r}, expectation {at + 1} is not valid: {reason}") from None
        return loaded

    def run(self, frame: pl.DataFrame) -> SuiteResult:
        expectations = self.load()
        import great_expectations as gx
        from great_expectations.data_context.types import base

        config = base.DataContextConfig(
            store_backend_defaults=base.InMemoryStoreBackendDefaults(),
            analytics_enabled=False,
            progress_bars=base.ProgressBarsConfig(globally=False),
        )
        # NaN and infinity pass a test of bounds. As nulls they at least fail a test for those.
        floats = pl.col(pl.Float64)
        rows = frame.with_columns(pl.when(floats.is_finite()).then(floats)).to_pandas()
        with _quietly():
            source = gx.get_context(project_config=config, mode="ephemeral").data_sources.add_pandas("inputs")
            suite = gx.ExpectationSuite(name="suite", expectations=expectations)
            detail = {"result_format": "SUMMARY", "partial_unexpected_count": 5}
            results = source.read_dataframe(rows).validate(suite, result_format=detail).results
        found = {result.expectation_config.meta["at"]: result for result in results}
        # The library runs identical expectations once.
        checks = tuple(_check(expectations[at], found[at], frame) for at in sorted(found))
        return SuiteResult(name=self.name, digest=self.digest, checks=checks, target=self.target)


def own_suites(settings: BookSettings) -> list[Suite]:
    """The user's suites, each of which is known to load."""
    suites = [Suite.read(Path(path)) for path in settings.suite]
    names = [*TARGETS, "control_totals", *(suite.name for suite in suites)]
    if taken := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"Each suite needs a name of its own, but these are taken: {examples(taken)}. Rename them.")
    for suite in suites:
        suite.load()
    return suites


def validate(frames: Mapping[str, pl.DataFrame], own: list[Suite]) -> tuple[SuiteResult, ...]:
    """The built-in suite of each of these targets, and then the user's suites for them."""
    suites = [*map(Suite.built_in, frames), *own]
    return tuple(suite.run(frames[suite.target]) for suite in suites if suite.target in frames)


def table_suites(table: pl.DataFrame, settings: BookSettings) -> tuple[SuiteResult, ...]:
    return validate({"table": table}, own_suites(settings))


@cache
def _import_library() -> None:
    # The library imports Spark Connect wherever PySpark is installed. Without gRPC that import calls sys.exit(0) in a
    # notebook or a REPL, so it is made to fail plainly instead.
    hidden = {} if find_spec("grpc") else {"pyspark.sql.connect": None}
    sys.modules.update(hidden)  # type: ignore[arg-type]
    try:
        with _quietly():
            import_module("great_expectations")
    finally:
        for name in hidden:
            del sys.modules[name]


@contextmanager
def _quietly() -> Iterator[None]:
    """Without the library's log, whose faults reach the results anyway, or the collector, which slows its import."""
    log, collecting = logging.getLogger("great_expectations"), gc.isenabled()
    level = log.level
    log.setLevel(logging.CRITICAL)
    gc.disable()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        log.setLevel(level)
        if collecting:
            gc.enable()


def _check(expectation: Any, outcome: Any, frame: pl.DataFrame) -> Check:
    column = getattr(expectation, "column", None)
    name = expectation.description or expectation.expectation_type + (f" ({column})" if column else "")
    severity, result, info = expectation.severity.value, outcome.result, outcome.exception_info or {}
    if faults := [each for each in (info, *info.values()) if hasattr(each, "get") and each.get("raised_exception")]:
        detail = f"could not be run: {faults[0]['exception_message']} The columns are {examples(frame.columns, 30)}"
        return Check(name=name, success=False, severity="critical", detail=detail)
    if count := result.get("unexpected_count"):
        rows = [row for row in result.get("partial_unexpected_index_list") or () if isinstance(row, int)]
        areas = f", as in {examples(frame['area'].gather(rows).unique(maintain_order=True))}" if rows else ""
        detail = f"{count:,} of {result['element_count']:,} rows do not meet it{areas}"
    elif "element_count" in result and "observed_value" not in result:
        detail = f"{result['element_count']:,} rows"
    else:
        detail = f"observed {result['observed_value']}"[:200] if "observed_value" in result else ""
    return Check(name=name, success=bool(outcome.success), severity=severity, detail=detail)
