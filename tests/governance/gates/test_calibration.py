"""The gates on simulated and real refreshes. benchmarks/gates.py counts many more, on other seeds."""

import pytest

from benchmarks import gates

pytestmark = pytest.mark.slow


def test_sound_refreshes_are_seldom_blocked_or_warned_of(data):
    verdicts = [case.verdict() for case in gates.sound_cases(data, range(15))]
    assert gates.share(verdicts, gates.GATES, "fail") < 0.02
    # `dislocation` reports moves that customers would really see, and these tables have no cap.
    assert max(gates.share(verdicts, [gate], "warn") for gate in set(gates.GATES) - {"dislocation"}) <= 0.12


def test_each_simulated_fault_is_caught_by_the_gate_that_is_meant_for_it(data):
    missed = [
        name
        for name, case in gates.faulty_cases(data, range(3))
        if not gates.share([case.verdict()], gates.FAULTS[name][1], "warn", "fail")
    ]
    assert missed == []
    assert [case.verdict()["convergence"] for case in gates.stuck_cases(data, range(2))] == ["fail", "fail"]


def test_the_real_fault_in_londons_2020_is_warned_of_and_its_2019_is_not(data):
    cases = gates.london_cases(data, "vehicle_thefts", range(2018, 2021))
    assert [case.verdict()["experience"] for _, case in cases] == ["pass", "warn"]
