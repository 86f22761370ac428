"""Add the territory factor to each row of a file, a batch at a time."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from mlflow_bym2.errors import InputError, examples
from mlflow_bym2.files import replacing
from mlflow_bym2.progress import stage
from mlflow_bym2.rating.lookup import SCORED, Lookup
from mlflow_bym2.rating.writing import writer_for
from mlflow_bym2.schema.base import Source
from mlflow_bym2.schema.delivery import Scored, ScoreSettings
from mlflow_bym2.schema.evidence import Evidence
from mlflow_bym2.tables.cells import ROW, folded
from mlflow_bym2.tables.ids import as_ids
from mlflow_bym2.tables.reader import Table, read_table


def score(
    model: str | Path, book: Source, *, to: str | Path, config: str | Path | None = None, **options: Any
) -> Scored:
    """`model` is a registered name, an MLflow URI or a model's folder. The file's own columns come first, unchanged."""
    settings, to = ScoreSettings.gather(config, **options), Path(to)
    write, table = writer_for(to), read_table(book, settings, what="file to score", expecting=[settings.area])
    table.require([settings.area])
    if isinstance(book, str | Path) and to.exists() and to.samefile(book):
        raise InputError(f"--to {to} is the file to score. Write to another, so that the original is kept.")
    if taken := [c for c in table.columns if folded(c) in {folded(settings.prefix + added) for added in SCORED[1:]}]:
        raise InputError(f"{table.name} has the columns {examples(taken)} already. Give --prefix, such as territory_.")
    evidence, version, live = _model(str(model), settings.version)
    matches: Counter[str] = Counter()
    with stage("score", "Scoring"), replacing(to) as scratch:
        write(_scored(table, Lookup(evidence), settings, matches), scratch, None)
    rows = matches.total()
    return Scored(model=str(model), version=version, live=live, file=to, rows=rows, matches=matches, notes=table.notes)


def _model(model: str, version: int | None) -> tuple[Evidence, int | None, bool | None]:
    # No registered name holds either mark, so a folder in the working directory cannot stand in for a model.
    if ":" in model or Path(model).name != model:
        from mlflow_bym2.flavor import load_model

        if version:
            raise InputError("--version goes with a model's name, not with a URI or a folder.")
        return load_model(model).evidence, None, None
    from mlflow_bym2.registry.client import connect

    registry = connect()
    version = version or registry.live_version(model)
    return registry.evidence(model, version), version, registry.live(model) == version


def _scored(table: Table, lookup: Lookup, settings: ScoreSettings, matches: Counter[str]) -> Iterator[pl.DataFrame]:
    area = table.find(settings.area) or settings.area
    for batch in table.batches(ids=[area], optional=[area], verbatim=table.columns):
        ids = as_ids(batch[area])
        found = lookup.score(ids, "null").with_columns(pl.col("match").cast(pl.String))
        if settings.unknown == "error" and (unknown := found["rated_as"].is_null()).any():
            cure = "Correct them, or give --unknown null to leave their factor empty."
            raise table.fault(area, ids.filter(unknown), batch[ROW].filter(unknown), "has ids with no factor", cure)
        matches.update(dict(found["match"].value_counts().rows()))
        added = found.drop("area").select(pl.all().name.prefix(settings.prefix))
        yield pl.DataFrame([batch[column] for column in table.columns]).hstack(added)
