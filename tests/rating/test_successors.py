import numpy as np
import polars as pl
import pytest

from mlflow_bym2.errors import InputError
from mlflow_bym2.rating.drift import earlier, measure_drift
from mlflow_bym2.rating.successors import carry, read_successors
from mlflow_bym2.schema.reading import FileFormat
from tests.rating_factory import live_of, table_of


@pytest.fixture
def read(tmp_path):
    def from_text(text):
        (path := tmp_path / "successors.csv").write_text(text)
        return read_successors(path, FileFormat())

    return from_text


def test_chains_are_followed_and_a_split_without_shares_is_equal(read):
    links = read("old,new,share\na,b,\na,c,\nB,d,25%\nb,e,75%\n")
    assert links.filter(old="a").rows() == [("a", "c", 0.5), ("a", "d", 0.125), ("a", "e", 0.375)]


def test_a_spreadsheets_title_separator_and_decimal_comma_change_nothing(read):
    typed = read("Boundary changes;;\n\nOLD; New ;Share\nbn1 1;BN1 2;0,4\nBN1  1;bn1 3;0,6\n;;\n")
    assert typed.rows() == [("BN1 1", "BN1 2", 0.4), ("BN1 1", "BN1 3", 0.6)]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a,b,0.5\na,c,0.3", "does not add up to 1 for 'a'"),
        ("a,b,0.5\na,c,", "a share on some rows only"),
        ("a,b,0.5\na,B,0.5", "the same successor twice"),
        ("a,b,-1\na,c,2", "not above zero"),
        ("a,b,1\nb,a,1", "in a circle"),
        ("a,,1", "column 'new' is blank in rows 2"),
    ],
)
def test_a_successor_map_that_would_lose_or_invent_claims_is_refused(read, rows, cause):
    with pytest.raises(InputError, match=cause):
        read(f"old,new,share\n{rows}\n")


def test_claims_follow_splits_and_mergers_and_keep_their_total(read):
    book = pl.DataFrame({"area": ["a", "b", "c", "d"], "claims": [10.0, 1, 2, 4]})
    moved = carry(book, read("old,new,share\na,x,0.3\na,y,0.7\nb,d,1\nc,d,1\n"), ["claims"])
    assert moved.rows() == [("d", 7), ("x", 3), ("y", 7)]


def test_an_area_that_keeps_its_id_gives_up_claims_only_from_before_the_split(read):
    book = pl.DataFrame({"area": ["a", "a", "x"], "period": ["2023", "2024", "2024"], "claims": [10.0, 6, 5]})
    moved = carry(book, read("old,new,share\na,a,0.6\na,x,0.4\n"), ["claims"])
    assert moved.rows() == [("a", "2023", 6), ("a", "2024", 6), ("x", "2023", 4), ("x", "2024", 5)]


def test_drift_is_carried_across_a_split_and_a_merger():
    links = [("a", "a1", 0.5), ("a", "a2", 0.5), ("b", "m", 1.0), ("c", "m", 1.0)]
    live = live_of({"a": 1.2, "b": 0.9, "c": 0.5}, weights=[4, 3, 1])
    today = table_of({"a1": 1.3, "a2": 1.1, "m": 0.8}, [2, 2, 4], successors=links)
    assert earlier(today, live.evidence)["relativity"].to_list() == pytest.approx([1.2, 1.2, 0.8])
    drift = measure_drift(today, live, "live").indicated
    assert (drift.areas, drift.weighted) == (3, pytest.approx(np.log(1.3 / 1.1) / 4))
