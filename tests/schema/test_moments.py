from datetime import UTC, date, datetime

import pytest

from mlflow_bym2.errors import InputError
from mlflow_bym2.schema.ledger import EventFilter


@pytest.mark.parametrize(
    "typed",
    ["2027-03-25", " 2027-03-25 ", "20270325", "2027/03/25", "25/03/2027", "03/25/2027", "25.03.2027", "25 March 2027",
     "Mar 25, 2027", date(2027, 3, 25)],
)  # fmt: skip
def test_a_day_however_typed_runs_from_its_first_moment_in_utc_to_its_last(typed):
    span = EventFilter.gather(since=typed, until=typed)
    assert span.since == datetime(2027, 3, 25, tzinfo=UTC)
    assert span.until == datetime(2027, 3, 25, 23, 59, 59, 999999, tzinfo=UTC)


@pytest.mark.parametrize("typed", ["2027-03-25T10:30+01:00", "2027-03-25 09:30", "25 March 2027 09:30"])
def test_a_time_is_kept_and_its_zone_respected(typed):
    assert EventFilter.gather(until=typed).until == datetime(2027, 3, 25, 9, 30, tzinfo=UTC)


@pytest.mark.parametrize("typed", ["03/04/2027", "March 2027", "25 March", "2027", "soon", "", "2027-02-30", 20270325])
def test_what_is_not_one_day_is_refused_with_the_spelling_to_use(typed):
    with pytest.raises(InputError, match=r"--until .* YYYY-MM-DD"):
        EventFilter.gather(until=typed)
