"""Write a model, a registry and a pack in the present format, on a simulated book: python -m tests.stored.make

Run it once, when `FORMAT_VERSION` or the ledger's revision is raised. The folders of earlier formats never change.
"""

import gzip
import os
import shutil
import sqlite3
import sys
import tempfile
from contextlib import chdir, closing
from pathlib import Path

import mlflow

import mlflow_bym2 as bym2
from mlflow_bym2.jobs.demo_book import write_demo_book
from mlflow_bym2.registry.tables import REVISION
from mlflow_bym2.schema.evidence import FORMAT_VERSION
from tests.fixtures.servers import Server

MACHINES_OWN = ("DELETE FROM users", "DELETE FROM tags", "DELETE FROM inputs", "DELETE FROM logged_model_tags")


def act_as(user):
    os.environ.update(MLFLOW_TRACKING_USERNAME=user, MLFLOW_TRACKING_PASSWORD=Server.password(user))


def release(status):
    act_as("owner")
    for gate in status.failing:
        bym2.waive("motor", status.version, "A small book.", gate=gate)
    act_as("actuary")
    bym2.submit("motor", status.version, "For review.")
    act_as("validator")
    bym2.approve("motor", status.version, "Reviewed.", acknowledge=status.warnings)
    bym2.promote("motor", status.version, "Released.")
    act_as("actuary")


def write_history(to):
    act_as("actuary")
    release(bym2.refresh(**write_demo_book(Path(), side=7), name="motor", draws=100, escalate=False))
    release(bym2.select("motor", bands=4, decimals=3))
    bym2.export("motor", to=to / "table.csv")
    (to / "table.csv.meta.json").unlink()
    shutil.make_archive(to / "model", "zip", mlflow.artifacts.download_artifacts("models:/motor@production"))
    bym2.export("motor", verify=to / "table.csv")
    bym2.audit_keygen("key")
    bym2.audit_checkpoint("key", to / "checkpoint.json")
    bym2.audit_pack("motor", to / "pack.zip", key="key")
    shutil.copy("key.pub", to)


if __name__ == "__main__":
    sys.argv[0] = Path(__file__).name  # MLflow stores it.
    (folder := Path(__file__).absolute().with_name(f"evidence-{FORMAT_VERSION}-ledger-{REVISION}")).mkdir()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        with Server("sqlite:///mlflow.db", scratch) as server:
            os.environ["MLFLOW_TRACKING_URI"] = server.url
            write_history(folder)
        with closing(sqlite3.connect("mlflow.db")) as database:
            database.executescript(";".join([*MACHINES_OWN, "VACUUM"]))
        (folder / "registry.sqlite.gz").write_bytes(gzip.compress(Path("mlflow.db").read_bytes()))
