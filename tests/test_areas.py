import polars as pl
import pytest

from mlflow_bym2.areas import district_of, match_keys, sector_of, spelt_alike

SECTORS = ["BN1 1", "BN11 1", "EC1A 1", "W1 2"]


def matched(ids, known, **options):
    return match_keys(pl.Series(ids, dtype=pl.String), pl.Series(known), **options).to_list()


@pytest.mark.parametrize(
    ("typed", "sector"),
    [
        ("BN1 1AA", "BN1 1"),
        ("bn11aa", "BN1 1"),
        (" Bn1\u00a0 1aA ", "BN1 1"),
        ("BN111AA", "BN11 1"),
        ("bn1 1", "BN1 1"),
        ("BN111", "BN11 1"),
        ("ec1a1bb", "EC1A 1"),
        ("W1  2ZZ", "W1 2"),
    ],
)
def test_a_postcode_in_any_spelling_matches_its_sector(typed, sector):
    assert matched([typed], SECTORS) == [sector]


def test_a_spelling_that_could_be_a_sector_or_a_district_matches_nothing():
    assert matched(["BN11"], SECTORS) == [None]


def test_the_rest_of_a_column_shows_that_its_sectors_lost_their_space():
    assert matched(["BN11", "BN111"], SECTORS) == ["BN1 1", "BN11 1"]
    assert matched(["BN11", "BN111"], SECTORS, one_by_one=True) == [None, "BN11 1"]


def test_postcodes_match_a_map_whose_sectors_have_no_space():
    assert matched(["BN1 1AA", "bn11 1"], ["BN11", "BN111", "AB101"]) == ["BN11", "BN111"]


def test_postcodes_and_sectors_roll_up_to_a_map_of_districts():
    assert matched(["BN1 1AA", "BN11 2", "bn1", "AB101"], ["BN1", "BN11", "AB10"]) == ["BN1", "BN11", "BN1", "AB10"]


@pytest.mark.parametrize("letter", ["A", "S", "Z"])
def test_a_label_that_only_looks_like_a_sector_is_not_rolled_up(letter):
    assert matched([f"{letter}123", f"{letter.lower()}12"], [f"{letter}{n}" for n in range(1, 99)]) == [
        None,
        f"{letter}12",
    ]


def test_without_rolling_up_a_postcode_is_not_its_sector_nor_a_sector_its_district():
    assert matched(["BN1 1AA", "bn1  1", "AB10 1"], ["BN1 1", "BN1", "AB10"], roll_up=False) == [None, "BN1 1", None]


def test_a_number_that_lost_its_zeros_matches_only_where_it_can_mean_one_area():
    assert matched(["7", "12.0", None], ["007", "012"]) == ["007", "012", None]
    assert matched(["001", "1", "01"], ["001", "1"]) == ["001", "1", None]
    assert matched(["001", "1"], ["001", "002"]) == ["001", None]


def test_sector_and_district_are_read_from_a_postcode():
    ids = pl.Series(["ec1a1bb", "BN1 1", "BN1", "1000"])
    assert sector_of(ids).to_list() == ["EC1A 1", "BN1 1", None, None]
    assert district_of(ids).to_list() == ["EC1A", "BN1", "BN1", None]


def test_ids_that_differ_only_in_case_and_spacing_take_one_spelling():
    ids = pl.Series(["bn1  1", "BN11", "Old Town", "OLD TOWN", "001", "1"])
    assert spelt_alike(ids).to_list() == ["BN1 1", "BN11", "Old Town", "Old Town", "001", "1"]
