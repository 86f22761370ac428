from datetime import datetime, timedelta, timezone

import pytest

from mlflow_bym2.report import wording
from mlflow_bym2.report.charts import Axis


@pytest.mark.parametrize("value", [None, float("nan"), float("inf")])
def test_a_missing_statistic_is_a_dash(value):
    assert {wording.number(value), wording.figure(value), wording.percent(value)} == {"\N{EN DASH}"}


def test_a_change_that_rounds_to_nothing_has_no_sign():
    assert [wording.percent(share, signed=True) for share in (-1e-5, 1e-5, 0.012)] == ["0.0%", "0.0%", "+1.2%"]


def test_an_r_hat_just_over_its_limit_does_not_look_equal_to_it():
    assert (wording.figure(1.0104), wording.figure(1.01)) == ("1.0104", "1.01")


def test_times_are_given_in_utc():
    assert wording.instant(datetime(2026, 3, 1, 0, 30, tzinfo=timezone(timedelta(hours=1)))) == "28 Feb 2026, 23:30 UTC"


@pytest.mark.parametrize("values", [[0.67, 1.82], [1, 1], [0, 0], [], [float("nan")], [-3e-7, 2e-7], [400, 9577]])
def test_an_axis_spans_its_values_with_a_few_distinct_labels(values):
    axis = Axis.over(values)
    assert all(axis.low <= value <= axis.high for value in values if value == value)
    assert 2 <= len({label for _, label in axis.ticks}) == len(axis.ticks) <= 8
