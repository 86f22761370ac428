import numpy as np
import polars as pl
import pytest

from mlflow_bym2.errors import InputError
from mlflow_bym2.evidence.fairness import outcomes, read_profile
from mlflow_bym2.evidence.intervals import LogFactor
from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.schema.record import RefreshSettings

SECTORS = ["BN1 1", "BN1 2", "BN2 1"]
PROFILE = pl.DataFrame({"area": SECTORS, "income": [31000.0, None, 28500.5]})


@pytest.fixture
def read(saved):
    graph = AreaGraph.from_edges(SECTORS, pl.DataFrame({"a": SECTORS[:2], "b": SECTORS[1:]}))

    def profile(text, **options):
        return read_profile(
            RefreshSettings(name="motor", profile=text and saved("profile.csv", text), **options), graph
        )

    return profile


@pytest.mark.parametrize(
    "text",
    [
        "area,income\nBN1 1,31000\nBN1 2,\nBN2 1,28500.5\n",
        "sector,town,income\nbn2 1,Hove,28500.5\nBN1  1,Brighton,31000\nBN1 2,Brighton,\nZE1 0,Lerwick,1\n",
        "Area profile 2025\n\nincome;Area\r\n31.000,0;BN1 1\r\n;BN1 2\r\n28.500,5;BN2 1\r\n31.000,0;BN1 1\r\n",
        ",code,income\n0,BN1 1,31000\n1,BN1 2,\n2,BN2 1,28500.5\n",
        "town,code,income\nBrighton,BN1 1,31000\nBrighton,BN1 2,\nHove,BN2 1,28500.5\n",
    ],
)
def test_a_profile_reads_the_same_however_it_was_saved(read, text):
    assert read(text).equals(PROFILE)


def test_a_coarser_profile_is_spread_and_a_finer_one_averaged(read):
    assert read("area,age\nBN1,40\nBN2,50\n")["age"].to_list() == [40, 40, 50]
    assert read("area,age\nBN1 1AA,40\nBN1 1AB,50\n").rows() == [("BN1 1", 45)]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("area,age\nBN1 1,40\nBN1 2,4O\nBN2 1,42\n", {}, "'age' has cells that are not numbers: '4O'"),
        ("area,age\nBN1 1,40\nBN1 1,41\n", {}, "differing rows for 'BN1 1'"),
        ("area,age\nE01,40\n", {}, "no column names an area of the map"),
        ("area,town\nBN1 1,Brighton\n", {}, "no column of numbers"),
        ("area,age\nBN1 1,40\n", {"profile_column": "income"}, "no column 'income'"),
        ("area,age\nBN1 1,\nZE1 0,40\n", {}, "blank for every area"),
        ("area," + ",".join(f"c{k}" for k in range(51)) + "\nBN1 1" + ",1" * 51, {}, "limit of 50"),
        (None, {"profile_column": "age"}, "--profile, which was not given"),
    ],
)
def test_a_faulty_profile_is_refused_with_its_cause(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)


def test_each_fifth_of_exposure_has_its_factor_change_and_experience():
    factor = np.repeat([0.8, 0.9, 1.0, 1.1, 1.2, 5.0], 2)
    known = {"exposure": 10.0, "indicated": factor, "relativity": factor.clip(0.9, 1.1), "live": factor / 1.05}
    areas = pl.DataFrame({"area": [f"{k:02}" for k in range(12)], **known, "claims": 6.0, "fitted": 5.0})
    profile = areas.head(10).select("area", wealth=-pl.int_range(10).cast(float)).reverse()
    draws = factor * np.linspace(0.9, 1.1, 1001)[:, None]
    (found,) = outcomes(areas, profile, LogFactor.of(np.log(draws)))
    assert found.covered == pytest.approx(10 / 12)
    assert [q.factor.value for q in found.quintiles] == pytest.approx([1.2, 1.1, 1.0, 0.9, 0.8])
    poorest = found.quintiles[0]
    assert (poorest.lowest, poorest.highest, poorest.areas, poorest.deployed) == (-9, -8, 2, pytest.approx(1.1))
    assert (poorest.factor.lower, poorest.factor.upper) == pytest.approx((1.2 * 0.905, 1.2 * 1.095))
    assert (poorest.change.value, poorest.change.upper) == pytest.approx((0.05, 1.05 * 1.095 - 1))
    assert poorest.experience.ratio.value == pytest.approx(1.2)
