from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlflow_bym2.errors import InputError
from mlflow_bym2.rating.drift import measure_drift
from mlflow_bym2.rating.selection import deploy
from mlflow_bym2.schema.evidence import Evidence
from mlflow_bym2.schema.record import RefreshSettings
from mlflow_bym2.schema.selection import SelectionRules
from tests.evidence_factory import make_evidence
from tests.rating_factory import live_of, table_of


def selected(evidence, live=None, **rules):
    return deploy(evidence, SelectionRules(**rules), live)


def factors(evidence):
    return evidence.table["relativity"].to_list()


def overriding(**areas):
    rows = [(f"area {int(key[1:]):04}", factor, "flood defences") for key, factor in areas.items()]
    return pl.DataFrame(rows, schema=["area", "relativity", "reason"], orient="row")


def random_book(seed, size):
    """Today's table and a live one, each neutral, with uneven weights of which a fifth are zero."""
    rng = np.random.default_rng(seed)
    weight = rng.gamma(2, size=size) * (np.arange(size) % 5 != 4)
    live = np.exp(rng.normal(0, 0.25, size))
    today = live * np.exp(rng.normal(0, 0.12, size))
    today, live = (factor / np.average(factor, weights=weight) for factor in (today, live))
    return table_of(today, weight), live_of(live, weights=weight), weight


def test_with_no_rule_the_deployed_table_is_the_indicated_one():
    evidence = make_evidence()
    result = selected(evidence, live_of(make_evidence(seed=1, noise=0.2)))
    assert result.table["relativity"].equals(evidence.table["indicated"])
    assert result.table["reason"].count() == 0
    assert (result.record.selection.scale, result.record.selection.steps) == (1, {})


def test_the_scale_comes_before_the_cap_and_makes_up_what_the_cap_takes():
    # 1.1 + s (0.8 + 0.9) = 3
    result = selected(table_of([1.3, 0.8, 0.9]), live_of([1, 0.85, 1]), cap=0.1, collar=0.5)
    assert factors(result) == pytest.approx([1.1, 0.8 * 1.9 / 1.7, 0.9 * 1.9 / 1.7])
    assert result.record.selection.scale == pytest.approx(1.9 / 1.7)
    assert result.table["reason"].to_list()[:2] == [
        "scaled for neutrality; limited by the cap",
        "scaled for neutrality",
    ]
    assert result.table["indicated"].to_list() == [1.3, 0.8, 0.9]


def test_the_collar_is_the_cap_unless_it_is_given():
    assert factors(selected(table_of([1.5, 0.5]), live_of([1, 1]), cap="10%")) == pytest.approx([1.1, 0.9])


def test_floor_and_ceiling_need_no_live_table():
    result = selected(table_of([0.5, 1, 1.5]), floor=0.8, ceiling=1.2)
    assert factors(result) == [0.8, 1, 1.2]
    assert result.table["reason"].to_list() == ["raised to the floor", None, "lowered to the ceiling"]


def test_an_override_is_charged_as_given_and_the_rest_pay_for_it():
    result = selected(table_of([1, 1, 1]), overrides=overriding(a0=1.2))
    assert factors(result) == pytest.approx([1.2, 0.9, 0.9])
    assert result.table["reason"][0] == "override: flood defences"
    assert Evidence.from_files(result.to_files()).overrides.equals(overriding(a0=1.2))


def test_an_override_may_sit_on_the_cap_or_be_exempted_from_it():
    flat, live = table_of([1] * 9), live_of([0.7] + [1] * 8)
    assert factors(selected(flat, live, cap=0.1, overrides=overriding(a0=0.77)))[0] == 0.77
    assert factors(selected(flat, live, cap=0.1, overrides=overriding(a0=1.4), exempt_overrides=True))[0] == 1.4


def test_only_areas_whose_interval_excludes_the_live_factor_move():
    result = selected(table_of([1.05, 0.95, 1.3, 0.7]), live_of([1, 1, 1, 1]), significant_only=True)
    assert factors(result) == [1, 1, 1.3, 0.7]
    assert result.table["holds_live"].to_list() == [True, True, False, False]
    assert result.record.selection.steps == {"held": 2}


def test_rounding_never_carries_a_factor_past_its_cap():
    # The cap is 1.067, which would round to 1.07.
    result = selected(table_of([1.2, 0.9, 0.9]), live_of([0.97, 1, 1]), cap=0.1, decimals=2)
    assert factors(result) == [1.06, 0.97, 0.97]


def test_a_live_table_on_another_base_is_capped_once_it_is_rebased():
    today, live = table_of([1.3, 0.7]), live_of([2.2, 1.8])
    with pytest.raises(InputError, match=r"averages 2.000 .* --rebase-live"):
        selected(today, live, cap=0.05)
    assert factors(selected(today, live, cap=0.05, rebase_live=True)) == pytest.approx([1.145, 0.855])


def test_a_cap_of_zero_does_not_drag_a_new_area_along():
    today = table_of({"a": 1.0, "b": 1.0, "new": 1.1}, [1, 1, 0])
    assert factors(selected(today, live_of({"a": 1.101, "b": 0.9}), cap=0)) == [1.101, 0.9, 1.1]


def test_a_split_area_is_capped_against_the_area_that_it_came_from():
    today = table_of({"a1": 1.5, "a2": 0.7, "b": 0.8}, successors=[("a", "a1", 0.5), ("a", "a2", 0.5)])
    assert factors(selected(today, live_of({"a": 1.1, "b": 0.8}), cap=0.1)) == pytest.approx([1.21, 0.99, 0.8])


def test_a_cap_with_nothing_live_says_that_it_did_nothing():
    assert "--cap had nothing to act on" in selected(table_of([1.5, 0.5]), cap=0.1).record.selection.notes[0]


def test_stored_evidence_and_its_rules_give_the_same_table_again():
    first = selected(make_evidence(), bands=5, overrides=overriding(a0=1.2).with_columns(area=pl.lit("zz1 1")))
    again = deploy(Evidence.from_files(first.to_files()), RefreshSettings(name="motor", bands=5), None)
    assert again.table.equals(first.table)
    assert again.record.selection == first.record.selection


def test_a_cap_cannot_hide_the_drift_of_the_indicated_table():
    live = live_of([1, 1])
    drift = measure_drift(selected(table_of([1.5, 0.5]), live, cap=0.01), live, "live")
    assert drift.indicated.weighted == pytest.approx(np.log(3) / 2)
    assert drift.deployed.weighted == pytest.approx(0.01, abs=1e-4)


def test_bands_are_the_best_split_that_a_search_of_every_split_finds():
    factor = np.sort(np.exp(np.random.default_rng(3).normal(0, 0.3, 14)))
    factor /= factor.mean()
    best = min(
        combinations(range(1, 14), 3), key=lambda cuts: sum(len(p) * p.var() for p in np.split(np.log(factor), cuts))
    )
    result = selected(table_of(factor), bands=4)
    assert result.table["band"].to_list() == list(np.searchsorted(best, range(14), side="right") + 1)
    assert [band.relativity for band in result.record.selection.bands] == pytest.approx(
        [part.mean() for part in np.split(factor, best)]
    )


@pytest.mark.parametrize(("factor", "band"), [(0.995, 1), (1.01, 2)])
def test_an_area_changes_band_only_once_it_is_well_past_the_edge(factor, band):
    # The edge is sqrt(0.8 x 1.2) = 0.980, and 2% past it is 0.999.
    live = live_of([0.8, 0.8, 1.2])
    result = selected(table_of([factor, 0.8, 1.2], [0, 1, 1]), live, bands=2)
    assert result.table["band"].to_list() == [band, 1, 2]
    assert ("kept in its live band" in result.table["reason"][0]) == (band == 1)


def test_hysteresis_cuts_the_churn_between_two_noisy_refreshes():
    live = live_of(selected(make_evidence(seed=1, noise=0.02), bands=8))

    def churn(hysteresis):
        result = selected(make_evidence(seed=2, noise=0.02), live, bands=8, hysteresis=hysteresis)
        return (result.table["band"] != live.evidence.table["band"]).sum()

    assert churn(0.04) < churn(0.001) / 3


@pytest.mark.parametrize(
    ("rules", "reason"),
    [
        ({"floor": 1.1}, r"lowest factor allowed by --floor, its total still changes by \+10.00%"),
        ({"ceiling": 0.9}, r"highest factor allowed by --ceiling, its total still changes by -10.00%"),
        ({"floor": 0.9, "cap": 0.1}, "--floor is above what --cap allows for 'area 0000'"),
        ({"ceiling": 1.1, "cap": 0.1}, "--ceiling is below what --collar allows for 'area 0002'"),
        ({"cap": 0.1, "overrides": overriding(a1=1.5)}, "override breaks --cap for 'area 0001'"),
        ({"floor": 0.6, "overrides": overriding(a1=0.5)}, "override breaks --floor"),
        ({"overrides": overriding(a0=1, a1=1, a2=2)}, "allowed by the overrides"),
        ({"overrides": overriding(a1=2.5)}, "scaled by under 0.5"),
        ({"overrides": overriding(a1=1.234), "decimals": 2}, "more places than --decimals"),
        ({"cap": 0.01, "decimals": 1}, "No factor of that many --decimals .* 'area 0000', 'area 0002'"),
        ({"cap": 0.05, "bands": 2}, "--bands 2 is too few: it takes 3"),
    ],
)
def test_rules_that_cannot_all_hold_are_refused_with_the_reason(rules, reason):
    with pytest.raises(InputError, match=reason):
        selected(table_of([0.7, 1, 1.3]), live_of([0.65, 1, 1.35]), **rules)


def test_rounding_too_coarse_to_be_neutral_is_refused():
    with pytest.raises(InputError, match="too coarse"):
        selected(table_of([0.55, 1.15 + 0.3 / 7], [3.21, 7.49]), decimals=1)


RULES = st.fixed_dictionaries(
    {"significant_only": st.booleans(), "rebase_live": st.booleans()},
    optional={
        "cap": st.floats(0.03, 0.3),
        "collar": st.floats(0.03, 0.3),
        "floor": st.floats(0.2, 0.5),
        "ceiling": st.floats(2, 3),
        "bands": st.integers(1, 40),
        "decimals": st.integers(2, 6),
    },
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 10**6), size=st.integers(2, 300), rules=RULES, banded=st.booleans())
def test_limits_hold_and_the_book_is_neutral_in_any_row_order_or_the_rules_are_refused(seed, size, rules, banded):
    today, live, weight = random_book(seed, size)
    if banded and "bands" in rules:
        live = live_of(selected(live.evidence, bands=rules["bands"]))
    was = live.evidence.table["relativity"].to_numpy()
    was = was / np.average(was, weights=weight) if rules["rebase_live"] else was
    highest = np.minimum(was * (1 + rules.get("cap", np.inf)), rules.get("ceiling", np.inf))
    lowest = np.maximum(was * (1 - rules.get("collar", rules.get("cap", 1))), rules.get("floor", 0))
    try:
        result = selected(today, live, **rules)
    except InputError as refusal:
        coarse = "bands" in rules or ("decimals" in rules and size < 30)
        assert coarse or (lowest > highest).any(), refusal
        return
    factor = result.table["relativity"].to_numpy()
    assert (factor <= highest * (1 + 1e-12)).all() and (factor >= lowest * (1 - 1e-12)).all() and (factor > 0).all()
    assert abs(np.average(factor, weights=weight) - 1) <= 0.001
    assert len(set(factor)) <= rules.get("bands", size)
    assert "decimals" not in rules or all(float(f"{each:.{rules['decimals']}f}") == each for each in factor)
    assert result.table.filter(pl.col("relativity") != pl.col("indicated"))["reason"].null_count() == 0
    shuffled = (
        replace(each, table=each.table.sample(fraction=1, shuffle=True, seed=seed)) for each in (today, live.evidence)
    )
    assert selected(next(shuffled), live_of(next(shuffled)), **rules).table.equals(result.table)
