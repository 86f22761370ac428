"""Changes made behind the guard's back, by someone with the database or the disk, and what `audit` makes of them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import sqlalchemy as sa
from mlflow import MlflowClient

import mlflow_bym2 as bym2
from mlflow_bym2.files import sha256_of
from mlflow_bym2.governance.chain import hash_of
from mlflow_bym2.registry import artifacts, triggers
from mlflow_bym2.schema.ledger import REGISTRY

MOTOR = "name = 'motor'"


@pytest.fixture
def registry_uri(each_database):
    return each_database


@pytest.fixture
def history(registry, add_version, release):
    """Version 1 is live and version 2 a draft. Events 1 to 6: policy, registered, submitted, approved, promoted, ..."""
    release(add_version().version)
    add_version()
    assert [e.action for e in registry.events("motor")][3:] == ["approved", "promoted", "registered"]


@pytest.fixture
def in_sql(registry_uri, history):
    """Runs statements as the database's owner would, who can take the triggers away and put them back."""

    def run(*statements):
        engine = sa.create_engine(registry_uri)
        with engine.begin() as connection:
            for trigger in triggers.TRIGGERS:
                table = f" ON {trigger.table}" * (engine.name == "postgresql")
                connection.exec_driver_sql(f"DROP TRIGGER {trigger.name}{table}")
            for statement in statements:
                connection.execute(sa.text(statement))
            triggers.install(connection)
        engine.dispose()

    return run


@pytest.fixture
def vouch(tmp_path):
    def sign():
        keys = bym2.audit_keygen(tmp_path / "firm.key")
        bym2.audit_checkpoint(keys.private, tmp_path / "checkpoint.json")
        return {"checkpoint": tmp_path / "checkpoint.json", "key": keys.public}

    return sign


def places(**options):
    return [finding.place for finding in bym2.audit_verify("motor", **options).findings]


def table_file(version):
    folder = artifacts.local_path(MlflowClient().get_model_version_download_uri("motor", version))
    return folder / "evidence" / "table.parquet"


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def renumber(old, new):
    return f"UPDATE bym2_events SET seq = {new} WHERE {MOTOR} AND seq = {old}"


@pytest.mark.parametrize(
    ("statements", "place"),
    [
        ([f"UPDATE bym2_events SET actor = 'owner' WHERE {MOTOR} AND seq = 4"], "motor event 4"),
        ([f"UPDATE bym2_events SET details = 'not JSON' WHERE {MOTOR} AND seq = 3"], "motor event 3"),
        ([f"DELETE FROM bym2_events WHERE {MOTOR} AND seq = 4"], "motor event 4"),
        ([renumber(3, 99), renumber(4, 3), renumber(99, 4)], "motor event 3"),
        ([f"DELETE FROM bym2_events WHERE {MOTOR} AND seq = 6"], "motor event 6"),
    ],
    ids=["edited", "unreadable", "deleted", "reordered", "cut"],
)
def test_a_changed_ledger_is_found_at_its_place_and_cannot_be_repaired(in_sql, run, statements, place):
    assert places() == []
    in_sql(*statements)
    assert places()[0] == place
    assert place in run("audit", "verify", "motor", status=1)
    with pytest.raises(bym2.IntegrityError, match="Only a backup"):
        bym2.audit_repair("motor", "Put it back")


def test_a_cut_that_leaves_no_trace_is_found_by_a_checkpoint(registry_uri, in_sql, decide, vouch):
    with sa.create_engine(registry_uri, poolclass=sa.NullPool).connect() as connection:
        state = connection.scalar(sa.text(f"SELECT state FROM bym2_models WHERE {MOTOR}"))
    decide("validator", "comment", 1, reason="This table misprices the coast.")
    signed = vouch()
    assert places(**signed) == []
    escaped = state.replace(":", r"\:")
    in_sql(
        f"DELETE FROM bym2_events WHERE {MOTOR} AND seq = 7",
        f"UPDATE bym2_models SET state = '{escaped}' WHERE {MOTOR}",
    )
    assert (places(), places(**signed)) == ([], ["motor event 7"])


def test_a_chain_that_was_hashed_afresh_is_found_by_a_checkpoint(registry, in_sql, decide, vouch):
    decide("validator", "comment", 1, reason="This table misprices the coast.")
    signed, last = vouch(), registry.events("motor")[-1]
    forged = hash_of(last.model_copy(update={"reason": "Fine."}))
    in_sql(
        f"UPDATE bym2_events SET reason = 'Fine.', hash = '{forged}' WHERE {MOTOR} AND seq = 7",
        f"UPDATE bym2_models SET state = replace(state, '{last.hash}', '{forged}')",
    )
    assert (places(), places(**signed)) == ([], ["motor event 7"])


def test_a_checkpoint_that_was_edited_vouches_for_nothing(history, vouch):
    signed = vouch()
    document = json.loads(signed["checkpoint"].read_text())
    document["heads"]["motor"]["seq"] -= 1
    signed["checkpoint"].write_text(json.dumps(document))
    with pytest.raises(bym2.IntegrityError, match="changed after it was signed"):
        places(**signed)
    assert Path(signed["key"]).with_suffix("").stat().st_mode & 0o077 == 0


def test_an_alias_moved_in_sql_is_found_does_not_load_and_is_repaired(registry, in_sql):
    in_sql(f"UPDATE registered_model_aliases SET version = 2 WHERE {MOTOR}")
    assert places() == ["motor alias production"]
    assert bym2.doctor().exit_status == 1
    with pytest.raises(bym2.IntegrityError, match="not live"):
        bym2.load_model("models:/motor@production")
    assert bym2.audit_repair("motor", "Moved by a migration script").findings == ()
    assert int(MlflowClient().get_model_version_by_alias("motor", "production").version) == 1
    assert registry.events("motor")[-1].action == "repaired"


def test_one_changed_byte_of_an_approved_table_is_found_stops_its_promotion_and_is_repaired(history, release, decide):
    release(2, to="approved")
    flip_a_byte(table_file(2))
    (finding,) = bym2.audit_verify("motor").findings
    assert finding.place == "motor version 2" and "evidence/table.parquet" in finding.problem
    with pytest.raises(bym2.RefusedError, match=r"table\.parquet"):
        decide("owner", "promote", 2)
    assert bym2.audit_repair("motor", "A failing disk").findings == ()
    assert decide("owner", "promote", 2).state == "live"


def test_a_changed_copy_in_the_database_is_found_and_restored_from_the_artifact_store(in_sql):
    digest = sha256_of(table_file(1))
    in_sql(f"UPDATE bym2_files SET content = 'other' WHERE sha256 = '{digest}'")
    assert places() == ["motor version 1"]
    # This process still holds the sound table.
    done = subprocess.run(
        [sys.executable, "-m", "mlflow_bym2", "export", "motor", "--to", "t.csv"], capture_output=True
    )
    assert (done.returncode, b"table.parquet" in done.stderr, Path("t.csv").exists()) == (1, True, False)
    assert bym2.audit_repair("motor", "A failing disk").findings == ()


def test_a_version_that_was_deleted_or_retagged_in_sql_is_put_back(in_sql):
    in_sql(
        f"UPDATE model_version_tags SET value = 'approved' WHERE {MOTOR} AND version = 2 AND key = 'bym2.state'",
        f"UPDATE model_versions SET current_stage = 'Deleted_Internal' WHERE {MOTOR} AND version = 1",
    )
    assert places() == ["motor version 1", "motor version 2"]
    assert bym2.audit_repair("motor", "A clean-up script").findings == ()
    assert [MlflowClient().get_model_version("motor", n).tags["bym2.state"] for n in (1, 2)] == ["live", "draft"]


def test_the_ledger_refuses_a_slip_in_sql(registry_uri, history):
    with sa.create_engine(registry_uri, poolclass=sa.NullPool).connect() as connection:
        with pytest.raises(sa.exc.DBAPIError, match="append-only"):
            connection.execute(sa.text("DELETE FROM bym2_events"))
        connection.rollback()


def test_doctor_finds_a_missing_trigger_and_the_next_decision_restores_it(registry, registry_uri, history, decide):
    engine, lost = sa.create_engine(registry_uri, poolclass=sa.NullPool), triggers.TRIGGERS[0]
    with engine.begin() as connection:
        connection.exec_driver_sql(f"DROP TRIGGER {lost.name}" + f" ON {lost.table}" * (engine.name == "postgresql"))
    assert [check.check for check in bym2.doctor().checks if check.status == "fail"] == ["triggers"]
    decide("owner", "comment", 1)
    assert bym2.doctor().exit_status == 0
    assert registry.events(REGISTRY)[-1].details == {"triggers": [lost.name]}


def test_the_log_is_filtered_and_printed_as_json_lines(history, run):
    lines = run("audit", "log", "motor", "--actor", "Validator", "--jsonl").splitlines()
    assert [(event["action"], event["version"]) for event in map(json.loads, lines)] == [("approved", 1)]
    found = run("audit", "log", "motor", "--action", "registered", "--last", 1, "--json")["events"]
    assert [event["version"] for event in found] == [2]
    assert "No event matches" in run("audit", "log", "motor", "--until", "2020-01-01")
