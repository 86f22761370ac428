"""A table whose areas each take in several of the live table's."""

import pytest

from mlflow_bym2.errors import InputError
from mlflow_bym2.rating.dislocation import changes, share_moving
from mlflow_bym2.rating.drift import measure_drift
from mlflow_bym2.rating.selection import deploy
from mlflow_bym2.schema.selection import SelectionRules
from tests.rating_factory import live_of, table_of

LEVELS = {
    "districts over sectors": (["BN1", "BN2"], ["BN1 1", "BN1 2", "BN2 1", "BN2 2"]),
    "sectors over postcodes": (["BN1 1", "BN1 2"], ["BN1 1AA", "BN1 1AB", "BN1 2AA", "BN1 2AB"]),
}


@pytest.fixture(params=LEVELS)
def tables(request):
    new, old = LEVELS[request.param]
    return table_of(dict(zip(new, [1.2, 0.8], strict=True))), live_of(dict(zip(old, [0.9, 1.1, 1, 1], strict=True)))


def test_each_live_area_has_its_own_change(tables):
    moves = changes(*tables)
    assert moves["area"].equals(tables[1].evidence.table["area"])
    assert moves["change"].to_list() == pytest.approx([1.2 / 0.9 - 1, 1.2 / 1.1 - 1, -0.2, -0.2])
    assert share_moving(moves, 0.15) == pytest.approx(0.75)
    assert measure_drift(*tables, "live").indicated.areas == 2


def test_a_cap_holds_for_each_live_area_or_is_refused(tables):
    new, live = tables
    assert changes(deploy(new, SelectionRules(cap=0.15), live), live)["change"].abs().max() == pytest.approx(0.15)
    with pytest.raises(InputError, match="No one factor is within"):
        deploy(new, SelectionRules(cap=0.05), live)
