"""`export`, `score`, `explain` and `diff`, on a registry."""

import hashlib
import json
from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import mlflow_bym2 as bym2
from mlflow_bym2.tables import columnar
from tests.evidence_factory import make_evidence

PUBLIC = ["area", "relativity", "lower", "upper", "ln_offset"]


@pytest.fixture
def live(add_version, release, registry):
    """The factors of version 1, which is live."""
    release(add_version().version)
    return factors_of(registry, 1)


def factors_of(registry, version):
    return dict(registry.evidence("motor", version).table.select("area", "relativity").rows())


def test_export_writes_the_live_table_with_a_sidecar_and_marks_any_other(run, live, add_version, registry):
    add_version()
    said = run("export", "motor", "--to", "live.csv", "--json")
    table = pl.read_csv("live.csv")
    assert table.columns[:5] == PUBLIC and "status" not in table.columns
    assert dict(table.select("area", "relativity").rows()) == live
    assert said == json.loads(Path("live.csv.meta.json").read_text())
    assert (said["version"], said["state"], said["live"]) == (1, "live", True)
    assert said["sha256"] == hashlib.sha256(Path("live.csv").read_bytes()).hexdigest()
    assert said["model_digest"] == registry.status("motor", 1).binding.model

    assert "draft, not live" in run("export", "motor", 2, "--to", "draft.parquet", "--layout", "radar")
    assert set(pl.read_parquet("draft.parquet")["status"]) == {"not live (draft)"}
    assert json.loads(Path("draft.parquet.meta.json").read_text())["live"] is False


def test_a_refused_export_writes_nothing(run, add_version, tmp_path):
    add_version()
    assert "No version of motor is live" in run("export", "motor", "--to", "out/a.csv", status=1)
    assert "ends in one of" in run("export", "motor", 1, "--to", "out/a.txt", status=2)
    assert "--precision 1" in run("export", "motor", 1, "--to", "out/a.csv", "--precision", 1, status=2)
    run("export", "motor", 9, "--to", "out/a.csv", status=2)
    run("export", "other", "--to", "out/a.csv", status=2)
    run("export", "motor", 1, status=2)
    assert not (tmp_path / "out").exists()


def test_reading_the_engine_back_is_recorded_whether_or_not_it_agrees(run, live, registry):
    engine = pl.DataFrame({"Key": live.keys(), "Factor": live.values()})
    engine.write_csv("engine.csv", float_precision=6)
    assert "agrees" in run("export", "motor", "--verify", "engine.csv")
    assert registry.status("motor", 1).deployed_at is not None

    engine.with_columns(pl.when(Key="ZZ3 4").then(1.0).otherwise("Factor").alias("Factor")).write_csv("engine.csv")
    assert "ZZ3 4" in run("export", "motor", "--verify", "engine.csv", status=1)
    first, second = registry.events("motor", action=("deployed",))
    assert (first.details["agrees"], second.details["agrees"]) == (True, False)
    assert second.details["differences"] == [
        {"area": "ZZ3 4", "kind": "differs", "approved": live["ZZ3 4"], "engine": 1}
    ]
    assert registry.status("motor", 1).deployed_at is None


def test_score_adds_the_factor_to_each_row_and_keeps_the_files_own_text(run, live):
    Path("quotes.csv").write_text("Quotes for May\npolicy;Post code;note\n007;zz1 1aa;=1+1\n008;ZZ30ZZ;-1,5\n")
    said = run("score", "motor", "quotes.csv", "--area", "postcode", "--to", "scored.csv", "--json")
    assert (said["rows"], said["matches"], said["live"]) == (2, {"area": 1, "district": 1}, True)
    scored = pl.read_csv("scored.csv", schema_overrides={"policy": pl.String})
    assert scored.select("policy", "Post code", "note", "rated_as").rows() == [
        ("007", "zz1 1aa", "'=1+1", "ZZ1 1"),
        ("008", "ZZ30ZZ", "-1,5", "ZZ3"),
    ]
    assert scored["relativity"][0] == live["ZZ1 1"]


def test_score_streams_typed_columns_through_and_stops_whole_at_an_unknown_id(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(columnar, "BATCH_ROWS", 10)
    bym2.save_model(evidence := make_evidence(), "model")
    book = pl.DataFrame(
        {"area": [*evidence.table["area"][:34], "XX1 1"], "start": date(2027, 1, 1), "cover": [[1, 2]] * 35}
    )
    book.write_parquet("book.parquet")
    Path("scored.parquet").write_text("last month's")
    assert "'XX1 1' (rows 35)" in run("score", "./model", "book.parquet", "--to", "scored.parquet", status=2)
    assert Path("scored.parquet").read_text() == "last month's" and not list(tmp_path.glob(".*"))

    assert "1 got no factor" in run("score", "./model", "book.parquet", "--to", "scored.parquet", "--unknown", "null")
    scored = pl.read_parquet("scored.parquet")
    assert scored.select(book.columns).equals(book)
    assert scored["relativity"].to_list() == [*evidence.table["relativity"][:34], None]
    assert "--prefix" in run("score", "./model", "scored.parquet", "--to", "again.parquet", status=2)
    assert "the original is kept" in run("score", "./model", "book.parquet", "--to", "book.parquet", status=2)


def test_score_leaves_a_column_of_ids_as_it_was_stored(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bym2.save_model(evidence := make_evidence(), "model")
    book = pl.DataFrame({"area": [f" {evidence.table['area'][0]} ", None]}, {"area": pl.Categorical}).with_row_index()
    bym2.score("./model", book, to="scored.parquet", unknown="null")
    scored = pl.read_parquet("scored.parquet")
    assert scored.select(book.columns).equals(book) and scored.schema["area"] == pl.Categorical
    assert scored["relativity"].to_list() == [evidence.table["relativity"][0], None]


def test_explain_gives_the_factor_of_each_day_through_a_promotion_and_a_rollback(
    run, add_version, release, decide, travel, registry
):
    for day, hour in (1, 9), (10, 12):
        travel(datetime(2031, 3, day, hour, tzinfo=UTC))
        release(add_version().version)
    bym2.export("motor", to="engine.csv")
    bym2.export("motor", verify="engine.csv")
    travel(datetime(2031, 3, 20, 12, tzinfo=UTC))
    decide("owner", "rollback", reason="a fault in the extract")

    days = ["2031-03-03", "15 March 2031", "2031-03-10T11:00", "2031-03-10T14:30+01:00", "21/03/2031"]
    answers = [run("explain", "motor", "zz2 3ab", "--on", day, "--json") for day in days]
    assert [answer["version"] for answer in answers] == [1, 2, 1, 2, 1]
    assert [a["relativity"] for a in answers] == [factors_of(registry, a["version"])["ZZ2 3"] for a in answers]
    assert [bool(answer["confirmed_at"]) for answer in answers] == [False, True, False, True, False]
    signed = [(each["action"], each["by"]) for each in answers[0]["signatures"]]
    assert signed[-3:] == [("submitted", "actuary"), ("approved", "validator"), ("promoted", "owner")]

    changeover = bym2.explain("motor", "ZZ2 3", on=date(2031, 3, 10))
    assert (changeover.version, [charge.version for charge in changeover.earlier_that_day]) == (2, [1])
    assert "a fault in the extract" in run("explain", "motor", "ZZ2 3")
    assert "first went live at 2031-03-01" in run("explain", "motor", "ZZ2 3", "--on", "2031-02-28", status=2)
    assert "more than one day" in run("explain", "motor", "ZZ2 3", "--on", "03/04/2031", status=2)
    assert "no factor for 'XX1 1'" in run("explain", "motor", "XX1 1", status=2)


def test_diff_agrees_with_the_two_tables_side_by_side(run, add_version, registry):
    add_version(make_evidence(seed=1, noise=0.1))
    add_version(make_evidence(seed=2, noise=0.1))
    old, new = (registry.evidence("motor", version).table for version in (1, 2))
    ratio = (new["relativity"] / old["relativity"]).to_numpy()
    said = run("diff", "motor", 1, 2, "--to", "moves.csv", "--json")
    assert said["drift"]["deployed"]["weighted"] == pytest.approx(
        np.average(abs(np.log(ratio)), weights=new["exposure"])
    )
    assert pl.read_csv("moves.csv")["change"].to_list() == pytest.approx(ratio - 1)
    assert new["area"][int(abs(ratio - 1).argmax())] in run("diff", "motor", 1, 2)
    assert list(said["settings"]) == ["claims"]
    assert bym2.diff("motor", 2, 2).changed == 0
