import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from mlflow_bym2 import InputError, monitor
from mlflow_bym2.cli import app
from tests.evidence_factory import make_evidence

LIVE = make_evidence()
BOOK = make_evidence(periods=("2024", "2025", "2026")).inputs.select("area", "exposure", "claims", year="period")
NEW = BOOK.filter(year="2026")


@pytest.fixture
def live(add_version, release):
    release(add_version(LIVE).version)


def test_sound_claims_raise_no_alert_and_only_the_new_period_is_used(live, registry):
    found = monitor("motor", BOOK)
    assert (found.periods, found.alerts, found.exit_status) == (("2026",), (), 0)
    (peril,) = found.perils
    assert (peril.overall.claims, peril.overall.expected) == pytest.approx(
        (NEW["claims"].sum(), BOOK.filter(year="2025")["claims"].sum())
    )
    assert (len(peril.bands), len(peril.regions), peril.clusters) == (10, 9, ())
    (event,) = registry.events("motor", action=["monitored"])
    assert (event.version, event.reason, event.details["alerts"]) == (1, "Claims of 2026: no alert.", [])

    assert monitor("motor", NEW.drop("year")).perils == found.perils
    assert "flatters" in monitor("motor", BOOK, window="2025").notes[0]
    with pytest.raises(InputError, match="no claims from after"):
        monitor("motor", BOOK.filter(pl.col("year") < "2026"))
    with pytest.raises(InputError, match="no claims from after"):
        monitor("motor", BOOK.filter(year="2025").drop("year"))


def test_a_scheduler_gets_status_1_on_an_alert_and_2_on_a_bad_book(live, registry, tmp_path):
    def run(book, *options):
        book.write_csv(tmp_path / "new.csv")
        return CliRunner().invoke(app, ["monitor", "motor", "new.csv", *options])

    worse = NEW.with_columns(pl.col("claims") * pl.when(pl.col("area").str.starts_with("ZZ1")).then(2).otherwise(1))
    alerted = run(worse, "--json", "--page", "mix.html")
    assert alerted.exit_code == 1
    assert json.loads(alerted.stdout)["alerts"] == registry.events("motor")[-1].details["alerts"] != []
    assert "factor" in (tmp_path / "mix.html").read_text()
    assert "Alert: A/E of 'claims' is out of line in the regions" in run(worse).stdout
    assert (run(NEW).exit_code, run(NEW.drop("claims")).exit_code) == (0, 2)
    assert registry.events("motor")[-1].reason == "Claims of 2026: no alert."


def test_the_level_follows_the_expected_column_and_moves_nothing_else(live):
    expected = 0.1 * pl.col("exposure")
    found = monitor("motor", NEW.with_columns(glm=expected), expected="glm")
    rated = NEW.join(LIVE.table.select("area", "relativity"), on="area").select((expected * pl.col("relativity")).sum())
    assert found.perils[0].overall.expected == pytest.approx(rated.item())
    assert found.alerts == (f"A/E of 'claims' is {NEW['claims'].sum() / rated.item():.2f} overall.",)
    assert not monitor("motor", NEW.with_columns(glm=expected), expected="glm", tolerance=0.3).alerts


def test_growth_in_cheap_areas_and_exposure_off_the_table_are_alerts(live):
    growth = np.where(LIVE.table["relativity"] < 0.9, 2, 1)
    (alert,) = monitor("motor", NEW.with_columns(pl.col("exposure", "claims") * growth)).alerts
    assert alert == "The mix of exposure has drifted in 'factor'."
    stranger = NEW.head(1).with_columns(area=pl.lit("QQ1 1"), exposure=NEW["exposure"].sum() / 19)
    found = monitor("motor", pl.concat([NEW, stranger]))
    assert (found.unrated_exposure, "'QQ1 1'" in found.alerts[0]) == (pytest.approx(0.05), True)


def test_a_version_that_is_not_live_must_be_named_and_may_be_an_imported_table(add_version):
    bare = {"inputs": None, "areas": None, "edges": None, "effects": None, "traces": None}
    blank = {"settings": None, "book": None, "map": None, "parts": (), "assessment": None}
    add_version(replace(LIVE, **bare).noting(kind="imported", method="imported", **blank))
    with pytest.raises(InputError, match="No version of 'motor' is live"):
        monitor("motor", NEW)
    found = monitor("motor", NEW, version=1)
    assert (found.perils[0].overall, len(found.perils[0].bands), found.mix, found.alerts) == (None, 10, (), ())
