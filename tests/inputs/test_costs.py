import pytest

from mlflow_bym2.errors import InputError
from mlflow_bym2.models.parts import peril_costs
from mlflow_bym2.rating.table import weights

POLICIES = {
    "area": ["A", "A", "A", "A", "B", "B"],
    "exposure": 1.0,
    "claims": [1, 2, 1, 0, 1, 0],
    "cost": [100.0, 1000.0, 0.0, None, 9000.0, 0.0],
}
COSTS = ("amount", "excess", "paid_claims", "paid_rows", "cost_scatter")


def test_costs_are_summed_with_their_scatter_and_nil_claims_are_not_paid_claims(book_of):
    a, b = book_of(POLICIES, amount="cost").inputs.select(COSTS).rows()
    mean = 1100 / 3
    assert a == pytest.approx((1100, 0, 3, 2, (100 / mean - 1) ** 2 + 2 * (500 / mean - 1) ** 2), rel=1e-5)
    assert b == (9000, 0, 1, 1, 0)


def test_the_cap_applies_to_each_claim_and_no_cost_is_lost(book_of):
    book = book_of(POLICIES, amount="cost", large_loss=400, control_total="cost=10100")
    assert book.inputs.select("amount", "excess").rows() == [(900, 200), (400, 8600)]
    assert book.totals[0].amount == 10100
    assert book.validation[0].checks[0].success


def test_each_peril_can_have_its_own_cap(book_of):
    both = POLICIES | {"thefts": POLICIES["claims"], "stolen": POLICIES["cost"]}
    book = book_of(both, claims=["claims", "thefts"], amount=["cost", "stolen"], large_loss=[400, 8000])
    assert book.inputs.filter(area="B").select("peril", "amount").rows() == [("claims", 400), ("thefts", 8000)]


def test_a_book_by_area_is_too_coarse_for_a_cap(book_of):
    with pytest.raises(InputError, match="needs a book by policy or by claim"):
        book_of({"area": ["A", "B"], "exposure": 99, "claims": [8, 5], "cost": 9e4}, amount="cost", large_loss=1e4)


def test_areas_are_weighed_by_the_cost_that_stage_one_expects_of_them(book_of):
    columns = {"area": ["A", "A", "B"], "exposure": [50, 50, 100], "claims": [4, 4, 12], "cost": [3e3, 5e3, 32e3]}
    book = book_of(columns | {"usual": [500, 1500, 3000]}, amount="cost", expected_severity="usual")
    # A expects 100 x 1,000 and B 100 x 3,000, of a total cost of 40,000.
    assert weights(book.inputs, book.graph.ids) == pytest.approx([10e3, 30e3, 0, 0])
    assert peril_costs(book.graph, book.inputs, ("claims",), ("all",))[0] == pytest.approx([10e3, 30e3, 0, 0])
    assert weights(book_of(columns, amount="cost").inputs, book.graph.ids) == pytest.approx([20e3, 20e3, 0, 0])
