import numpy as np
import polars as pl
import pytest

from mlflow_bym2.errors import InputError
from mlflow_bym2.rating.lookup import Lookup
from tests.rating_factory import table_of

FACTORS = {"BN1 1": 1.2, "BN1 2": 0.8, "BN11 1": 1.05, "BN2 5": 0.9}


def rated(evidence, *ids):
    return (
        Lookup(evidence).score(pl.Series(ids, dtype=pl.String), "null").select("relativity", "rated_as", "match").rows()
    )


def test_a_sector_first_seen_at_scoring_takes_its_districts_weighted_mean_and_is_flagged():
    assert (
        rated(table_of(FACTORS, [3, 1, 1, 1]), "BN1 9ZZ", "bn1 9", "BN1")
        == [(pytest.approx(1.1), "BN1", "district")] * 3
    )


def test_an_id_that_resolves_to_nothing_is_an_error_that_names_it():
    with pytest.raises(InputError, match=r"3 of 4 rows .* 'XX9 9XX', None, ''"):
        Lookup(table_of(FACTORS)).score(pl.Series(["BN1 1", "XX9 9XX", None, ""]))


def test_on_request_an_unknown_id_gets_no_factor_and_never_one():
    assert rated(table_of(FACTORS), "XX9 9XX", None, "BN11", "AA") == [(None, None, "unknown")] * 4


def test_a_label_that_only_looks_like_a_sector_has_no_district_to_fall_back_on():
    assert rated(table_of({f"A{n:03}": 1.0 for n in range(405)}), "A409") == [(None, None, "unknown")]


def test_sectors_kept_without_their_space_fall_back_on_the_right_district():
    evidence = table_of({"BN11": 1.2, "BN12": 0.8, "BN111": 0.5, "AB101": 1.0})
    assert rated(evidence, "BN1 1AA", "BN1 9AA", "BN11 9AA") == [
        (1.2, "BN11", "area"),
        (1.0, "BN1", "district"),
        (0.5, "BN11", "district"),
    ]


def test_a_retired_id_takes_its_successors_factors_by_their_shares():
    evidence = table_of(FACTORS, successors=[("BN3 1", "BN1 1", 0.25), ("BN3 1", "bn1 2", 0.75)])
    assert rated(evidence, "bn3 1xy") == [(pytest.approx(0.9), "BN3 1", "successor")]


def test_names_that_end_in_letters_are_not_taken_for_postcodes():
    assert rated(table_of({"Fife": 1.1, "Fiji": 0.9}), "FIJI", "fife", "Fish") == [
        (0.9, "Fiji", "area"),
        (1.1, "Fife", "area"),
        (None, None, "unknown"),
    ]


@pytest.mark.parametrize("rows", [0, 1, 250_000])
def test_each_row_gets_its_own_factor_whatever_its_batch(rows):
    spellings = {
        "BN1 1AA": 1.2,
        "bn12zz": 0.8,
        "BN11 1": 1.05,
        "bn25": 0.9,
        "BN1 7QQ": 1.0,
        "nowhere": None,
        None: None,
    }
    ids = pl.Series(list(spellings)).gather(np.random.default_rng(0).integers(len(spellings), size=rows))
    # One id that no sample of the column is likely to hold.
    ids = pl.concat([ids, pl.Series(["bn2  5ab"][:rows], dtype=pl.String)])
    scored = Lookup(table_of(FACTORS)).score(ids, "null")
    assert scored["area"].equals(ids)
    assert scored["relativity"].to_list() == [spellings.get(each, 0.9) for each in ids]
