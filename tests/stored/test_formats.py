"""What any release has stored opens whole in this one."""

import gzip
import shutil
from pathlib import Path

import polars as pl
import pytest
import sqlalchemy as sa
from mlflow.store.db.utils import _upgrade_db

import mlflow_bym2 as bym2
from mlflow_bym2.governance.gates import evaluate
from mlflow_bym2.rating.table import weights
from mlflow_bym2.registry.database import open_database
from mlflow_bym2.registry.local import LocalRegistry
from mlflow_bym2.registry.tables import REVISION
from mlflow_bym2.schema.columns import INPUTS
from mlflow_bym2.schema.evidence import FORMAT_VERSION, Baselines
from mlflow_bym2.schema.gates import GatePolicy
from mlflow_bym2.schema.ledger import Actor, Checkpoint, Decision

FOLDERS = sorted(Path(__file__).parent.glob("evidence-*"))
each_format = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


def exported(folder):
    return pl.read_csv(folder / "table.csv").select("area", "relativity", "lower", "upper", "ln_offset")


def test_the_present_format_has_its_sample():
    assert f"evidence-{FORMAT_VERSION}-ledger-{REVISION}" in [folder.name for folder in FOLDERS]


@each_format
def test_a_stored_model_gives_the_factors_that_it_gave(folder, tmp_path):
    shutil.unpack_archive(folder / "model.zip", tmp_path)
    expected = exported(folder)
    assert bym2.load_model(tmp_path).predict(expected.select("area")).select(expected.columns).equals(expected)


@each_format
def test_a_stored_pack_verifies(folder):
    assert bym2.audit_verify(folder / "pack.zip", key=folder / "key.pub").authentic


@each_format
def test_a_stored_registry_verifies_keeps_its_policy_and_takes_a_new_event(folder, tmp_path):
    (file := tmp_path / "mlflow.db").write_bytes(gzip.decompress((folder / "registry.sqlite.gz").read_bytes()))
    _upgrade_db(sa.create_engine(uri := f"sqlite:///{file}", poolclass=sa.NullPool))
    registry = LocalRegistry(open_database(uri), Actor(name="validator", authenticated=True))
    registry.settle("motor", Decision(verb="comment", version=2, reason="Opened by a later release."))
    head = Checkpoint.model_validate_json((folder / "checkpoint.json").read_bytes()).heads["motor"]
    assert registry.verify("motor", [head], files=False).findings == ()
    assert [version.state for version in registry.versions("motor")] == ["retired", "live"]
    assert registry.policy("motor").model_dump(mode="json") == registry.events("motor")[0].details["policy"]
    assert registry.evidence("motor", 2).table.select(exported(folder).columns).equals(exported(folder))


@each_format
def test_stored_evidence_has_todays_columns_and_gives_the_weights_and_the_balance_that_it_gave(folder, tmp_path):
    shutil.unpack_archive(folder / "model.zip", tmp_path)
    evidence = bym2.load_model(tmp_path).evidence
    assert evidence.inputs.columns == list(INPUTS)
    assert weights(evidence.inputs, evidence.table["area"]) == pytest.approx(evidence.table["weight"].to_numpy())
    assert evaluate(evidence, GatePolicy(), Baselines())["off_balance"].status == "pass"
