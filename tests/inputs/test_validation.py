import json
import subprocess
import sys

import polars as pl
import pytest

from mlflow_bym2.errors import InputError
from mlflow_bym2.inputs.validation import TARGETS, Suite, table_suites
from mlflow_bym2.schema.book import BookSettings
from tests.evidence_factory import make_evidence

BOOK = {"sector": ["A", "A", "B"], "years": [10, 10, 10], "n": [1, 2, 40]}
COLUMNS = {"area": "sector", "exposure": "years", "claims": "n"}


def between(column, most, **more):
    return {"type": "expect_column_values_to_be_between", "kwargs": {"column": column, "max_value": most}} | more


def unmet(suite):
    return {check.name: check.detail for check in suite.checks if not check.success}


@pytest.fixture
def suite_of(tmp_path):
    def save(*expectations, name="house rules", **meta):
        document = {"name": name, "meta": meta, "expectations": expectations}
        (path := tmp_path / "suite.json").write_text(json.dumps(document), encoding="utf-8-sig")
        return path

    return save


def test_a_sound_book_graph_and_table_meet_every_built_in_expectation(book_of):
    results = [*book_of(BOOK, suites=True, **COLUMNS).validation, Suite.built_in("table").run(make_evidence().table)]
    assert [(each.name, len(each.checks), unmet(each)) for each in results] == [
        (target, len(Suite.built_in(target).expectations), {}) for target in TARGETS
    ]


@pytest.mark.parametrize("factor", [float("nan"), float("inf"), 0.0, None])
def test_one_unusable_factor_fails_the_table_and_is_named(factor):
    table = make_evidence().table.with_columns(
        relativity=pl.when(pl.col("area") == "ZZ2 3").then(factor).otherwise("relativity")
    )
    assert list(unmet(Suite.built_in("table").run(table)).values()) == ["1 of 225 rows do not meet it, as in 'ZZ2 3'"]


def test_an_own_suite_sees_totals_by_area_under_the_users_names_and_ours(book_of, suite_of):
    path = suite_of(
        between("n", 5, severity="warning"), between("exposure", 20), between("missing", 1, severity="info")
    )
    first, second, third = book_of(BOOK, suites=True, suite=path, **COLUMNS).validation[-1].checks
    assert (first.success, first.severity, first.detail) == (False, "warning", "1 of 2 rows do not meet it, as in 'B'")
    assert second.success
    assert (third.success, third.severity) == (False, "critical") and '"missing"' in third.detail


def test_an_own_suite_can_be_for_the_table(suite_of):
    settings = BookSettings(suite=suite_of(between("relativity", 1.2, description="Under 1.2"), target="table"))
    built_in, own = table_suites(make_evidence().table, settings)
    assert (unmet(built_in), list(unmet(own))) == ({}, ["Under 1.2"])


def test_a_suite_as_great_expectations_saves_it_is_accepted(book_of, tmp_path):
    Suite.built_in("book").load()
    import great_expectations as gx

    gx.get_context(mode="ephemeral")
    wanted = gx.expectations.ExpectColumnSumToBeBetween(column="n", min_value=100)
    (path := tmp_path / "saved.json").write_text(json.dumps(gx.ExpectationSuite("saved", [wanted]).to_json_dict()))
    result = book_of(BOOK, suites=True, suite=path, **COLUMNS).validation[-1]
    assert unmet(result) == {"expect_column_sum_to_be_between (n)": "observed 43.0"}


def test_a_suites_digest_follows_its_content_and_not_its_layout(suite_of):
    first = Suite.read(path := suite_of(between("n", 5)))
    path.write_text(json.dumps(json.loads(path.read_bytes()), indent=4, sort_keys=True))
    assert Suite.read(path).digest == first.digest != Suite.read(suite_of(between("n", 6))).digest


@pytest.mark.parametrize(
    ("expectations", "meta", "message"),
    [
        ([between("n", 1) | {"type": "expect_column_values_to_be_betwen"}], {}, "expectation 1 is not valid"),
        ([between("n", 1) | {"kwargs": {"column": "n", "max_valu": 1}}], {}, "expectation 1 is not valid"),
        ([], {}, "needs expectations"),
        ([between("n", 1)], {"target": "policies"}, "meta.target"),
        ([between("n", 1)], {"name": "book"}, "are taken: 'book'"),
        ([7], {}, "cannot be read"),
    ],
)
def test_a_suite_that_would_not_run_as_written_is_refused(book_of, suite_of, expectations, meta, message):
    with pytest.raises(InputError, match=message):
        book_of(BOOK, suite=suite_of(*expectations, **meta), **COLUMNS)


def test_loading_the_library_neither_ends_nor_prints_in_an_interactive_python():
    code = "from mlflow_bym2.inputs.validation import Suite; Suite.built_in('book').load(); print('alive')"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "alive\n"
