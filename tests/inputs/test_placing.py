import polars as pl
import pytest

from mlflow_bym2.errors import InputError

SECTORS = ("BN1 1", "BN1 2", "BN11 1", "BN2 1")


def claims_in(book):
    return dict(book.inputs.group_by("area").agg(pl.sum("claims")).rows())


def counted(*ids):
    """A book whose rows have 1, 2, 4, ... claims, so that a sum shows which rows are in it."""
    return {"area": ids, "exposure": 1.0, "claims": [2**at for at in range(len(ids))]}


def test_postcodes_in_any_spelling_roll_up_to_the_maps_sectors(book_of, chain):
    book = book_of(counted("BN1 1AA", "bn11zz", "BN111AA", " bn1  2 ", "BN9 9XY"), map=chain(*SECTORS))
    assert claims_in(book) == {"BN1 1": 3, "BN11 1": 4, "BN1 2": 8, "BN9 9": 16}
    assert book.summary.unmapped_areas == ("BN9 9",)


def test_postcodes_roll_up_to_a_map_of_districts(book_of, chain):
    book = book_of(counted("BN1 1AA", "BN1 2", "BN11 1AA", "BN9 1AA", "BN9 2AA"), map=chain("BN1", "BN11", "BN2"))
    assert claims_in(book) == {"BN1": 3, "BN11": 4, "BN9": 24}


def test_a_map_of_postcodes_keeps_them_unless_a_level_is_asked_for(book_of, chain):
    ids = ("BN1 1AA", "BN1 1AB", "BN1 2AA")
    assert claims_in(book_of(counted(*ids), map=chain(*ids))) == dict(zip(ids, (1, 2, 4), strict=True))
    assert claims_in(book_of(counted(*ids), map=chain(*ids), level="sector")) == {"BN1 1": 3, "BN1 2": 4}


def test_district_level_merges_the_map_and_takes_in_sectors_that_it_lacks(book_of, points):
    book = book_of(counted("BN1 1AA", "BN1 2", "BN1 9", "BN11 1"), map=points(*SECTORS), level="district")
    assert book.graph.ids.to_list() == ["BN1", "BN11", "BN2"]
    assert claims_in(book) == {"BN1": 7, "BN11": 8}
    assert book.summary.unmapped_exposure == 0


def test_a_book_by_district_on_a_map_of_sectors_is_told_the_option(book_of, chain):
    with pytest.raises(InputError, match="--level district"):
        book_of(counted("BN1", "BN11"), map=chain(*SECTORS))
    assert claims_in(book_of(counted("BN1", "BN11"), map=chain(*SECTORS), level="district")) == {"BN1": 1, "BN11": 2}


def test_001_and_1_are_different_areas(book_of, chain):
    assert claims_in(book_of(counted("1", "001"), map=chain("001", "1", "002"))) == {"1": 1, "001": 2}
    assert claims_in(book_of(counted("1", "001"), map=chain("001", "002"))) == {"1": 1, "001": 2}


@pytest.mark.parametrize("ids", [(1, 20, 7), (1.0, 20.0, 7.0), ("1.0", "20.0", "7.0")])
def test_ids_that_a_spreadsheet_made_numbers_regain_their_zeros(book_of, chain, ids):
    assert claims_in(book_of(counted(*ids), map=chain("001", "020"))) == {"001": 1, "020": 2, "007": 4}


def test_an_id_that_an_edge_list_lacks_is_fitted_alone_and_counted(book_of):
    book = book_of(counted("A", "B", "isle", "ISLE"))
    assert claims_in(book) == {"A": 1, "B": 2, "ISLE": 12}
    assert book.graph.summary.lone_areas == book.summary.unmapped_areas == ("ISLE",)
    assert book.summary.unmapped_exposure == 0.5


def test_an_id_that_a_full_map_lacks_is_left_out_but_listed_and_in_the_totals(book_of, points):
    book = book_of(counted("A", "B", "C", "X"), map=points(*"ABCD"))
    assert claims_in(book) == {"A": 1, "B": 2, "C": 4}
    assert book.inputs["expected"].sum() == pytest.approx(7)
    assert (book.summary.claims, book.summary.unmapped_areas, book.summary.unmapped_exposure) == (15, ("X",), 0.25)


def test_successors_carry_claims_and_exposure_across_a_split_and_a_merger(book_of):
    successors = pl.DataFrame({"old": ["S", "S", "m"], "new": ["A", "b", "C"], "share": [0.75, 0.25, 1]})
    book = book_of(counted("C", "M", "s"), successors=successors)
    assert book.inputs.select("area", "exposure", "claims").rows() == [("A", 0.75, 3), ("B", 0.25, 1), ("C", 2, 3)]
    assert book.summary.unmapped_areas == ()


def test_postcodes_of_a_retired_sector_go_to_its_successor(book_of, chain):
    successors = pl.DataFrame({"old": ["BN1 7"], "new": ["BN2 1"]})
    book = book_of(counted("BN1 7AA", "BN1 1AA"), map=chain(*SECTORS), successors=successors, level="district")
    assert claims_in(book) == {"BN2": 1, "BN1": 2}
