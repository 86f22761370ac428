import polars as pl
import pytest

from tests.assessment_factory import altered, edited, verdict
from tests.evidence_factory import make_evidence

SOUND = make_evidence()
ONE = pl.col("area") == "ZZ1 2"


@pytest.mark.parametrize(
    ("columns", "fault"),
    [
        ({"area": pl.lit("ZZ1 1")}, "blank or repeated"),
        ({"area": pl.lit(" ")}, "blank or repeated"),
        ({"relativity": 0.0}, "not finite and positive for 'ZZ1 2'"),
        ({"indicated": -1.0}, "not finite and positive for 'ZZ1 2'"),
        ({"ln_offset": pl.col("ln_offset") + 1e-6}, "ln_offset is not log"),
        ({"lower": pl.col("upper") * 1.01}, "interval"),
    ],
)
def test_one_malformed_row_fails_the_table(columns, fault):
    result = verdict("integrity", edited(SOUND, "table", ONE, **columns))
    assert result.status == "fail"
    assert fault in result.message


def test_a_table_without_intervals_is_well_formed():
    assert verdict("integrity", edited(SOUND, "table", lower=None, upper=None)).status == "pass"


@pytest.mark.parametrize(
    ("path", "value"), [("kind", "preview"), ("settings.preview", True), ("kind", "selection"), ("kind", "challenger")]
)
def test_a_preview_or_a_mislabelled_kind_cannot_go_live(path, value):
    assert verdict("integrity", altered(SOUND, path, value)).status == "fail"


def test_an_imported_table_is_allowed_only_until_another_has_been_live():
    imported = SOUND.noting(kind="imported", method="imported")
    assert verdict("integrity", imported).status == verdict("integrity", imported, live=imported).status == "pass"
    assert verdict("integrity", imported, live=SOUND).status == "fail"
