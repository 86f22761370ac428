from dataclasses import replace

import polars as pl
import pytest

from mlflow_bym2.governance.gates.history import may_overlap, unseen_periods
from tests.assessment_factory import altered, edited
from tests.evidence_factory import make_evidence

LIVE, NEW = make_evidence(), make_evidence(periods=("2024", "2025", "2026"))


@pytest.mark.parametrize(
    ("one", "other", "overlap"),
    [
        ("2024", "2025", False),
        ("2024", "2024-Q4", True),
        ("2024", "2025-Q1", False),
        ("2024-H1", "2024-06", True),
        ("2024-H1", "2024-07", False),
        ("2023/24", "2024/25", False),
        ("2023/24", "2024", True),
        ("01", "02", False),
        ("all", "2024", True),
        ("all", "all", True),
    ],
)
def test_periods_are_taken_to_overlap_unless_their_labels_rule_it_out(one, other, overlap):
    assert may_overlap(one, other) == may_overlap(other, one) == overlap


def test_only_periods_outside_the_live_window_are_unseen():
    assert unseen_periods(NEW, LIVE) == ("2026",)
    assert unseen_periods(LIVE, LIVE) == ()


def test_last_years_claims_under_a_new_label_have_been_seen():
    relabelled = edited(LIVE, "inputs", period=pl.col("period").replace("2023", "2026"))
    assert unseen_periods(altered(relabelled, "book.periods", ("2024", "2025", "2026")), LIVE) == ()


def test_an_imported_table_has_seen_everything_unless_the_refresh_says_where_its_data_ended():
    imported = replace(LIVE, inputs=None).noting(kind="imported", book=None, settings=None)
    assert unseen_periods(NEW, imported) == ()
    assert unseen_periods(altered(NEW, "settings.imported_through", "2024"), imported) == ("2025", "2026")
