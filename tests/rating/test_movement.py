from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from mlflow_bym2.rating.dislocation import changes, dislocation, share_moving
from mlflow_bym2.rating.drift import measure_drift
from tests.rating_factory import live_of, table_of


def test_drift_pairs_areas_by_key_and_ignores_the_level_of_either_table():
    today = table_of({"a": 1.2, "b": 0.4, "new": 5.0}, [3, 1, 9])
    drift = measure_drift(today, live_of({"gone": 9.0, "b": 2.0, "a": 2.0}), "live").indicated
    assert drift.areas == 2
    assert drift.weighted == pytest.approx((3 * np.log(1.2) - np.log(0.4)) / 4)
    assert drift.plain == pytest.approx(np.log(3) / 2)


def test_tables_with_no_area_in_common_have_no_drift_to_report():
    assert measure_drift(table_of({"a": 1}), live_of({"b": 1}), "live").indicated.weighted is None


def test_dislocation_shares_out_exposure_and_premium_by_size_of_change():
    today, live = table_of([1.3, 1.0, 0.45, 1.1], [1, 5, 2, 2]), live_of([1.0, 1.0, 0.5, 1.0])
    moves = dislocation(today, live)
    found = {band.label: (band.exposure, band.premium) for band in moves.bands if band.areas}
    expected = {
        "-10% to -5%": (0.2, 1 / 9),
        "-2% to +2%": (0.5, 5 / 9),
        "+5% to +10%": (0.2, 2 / 9),
        "above +25%": (0.1, 1 / 9),
    }
    assert found == {label: pytest.approx(shares) for label, shares in expected.items()}
    assert moves.overall == pytest.approx(9.4 / 9 - 1)
    assert [mover.area for mover in moves.movers] == ["area 0000", "area 0002", "area 0003"]
    assert share_moving(changes(today, live), 0.1) == pytest.approx(0.1)


def test_a_move_is_split_between_own_claims_neighbours_and_selection():
    today = table_of([1.2, 1.2, 1.2])
    table = today.table.with_columns(
        own_share=pl.Series([1.0, 0.0, 0.5]),
        raw_oe=pl.Series([1.2, None, 1.2]),
        expected=pl.Series([500.0, 0.0, 5.0]),
        relativity=pl.Series([1.2, 1.2, 1.1]),
    )
    moves = changes(replace(today, table=table), live_of([1, 1, 1]))
    own_only, borrowed, capped = moves.select("own", "neighbours", "selection").rows()
    assert own_only == pytest.approx((0.2, 0, 0))
    assert borrowed == pytest.approx((0, 0.2, 0))
    assert sum(capped) == pytest.approx(0.1)
    assert capped[0] == pytest.approx(capped[1]) and capped[2] < 0
