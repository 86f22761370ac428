"""What leaves a refresh: its connections, and everything that it stores or prints."""

import io
import json
import os
import subprocess
import sys
import zipfile

import polars as pl

import mlflow_bym2 as bym2
from tests.fixtures.commands import refresh_arguments

WATCHED = """
import atexit, json, pathlib, sys

port, reached = int(sys.argv.pop(1)), set()

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        address = arguments[1] if event in ("socket.connect", "socket.sendto") else arguments
        reached.add(where := f"{address[0]}:{address[1:2] and address[1]}")
        if where != f"127.0.0.1:{port}":
            raise OSError("The test allows no other connection.")

sys.addaudithook(watch)
atexit.register(lambda: pathlib.Path("reached.json").write_text(json.dumps(sorted(reached))))
from mlflow_bym2.cli import main
main()
"""
QUIETENERS = ("CI", "PYTEST_", "DO_NOT_TRACK", "GX_", "EVIDENTLY_", "MLFLOW_DISABLE", "_MLFLOW")


def legible(content):
    """The bytes, with whatever is compressed within them."""
    if content.startswith(b"PAR1"):
        return content + repr(pl.read_parquet(content).rows()).encode()
    if content.startswith(b"PK"):
        archive = zipfile.ZipFile(io.BytesIO(content))
        return b"".join(legible(archive.read(name)) for name in archive.namelist())
    return content


def test_a_refresh_reaches_only_its_server_and_keeps_no_policy(
    registry, server, small_book, fresh_name, tmp_path, monkeypatch
):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.url)
    monkeypatch.setenv("MLFLOW_BYM2_CACHE", str(tmp_path / "cache"))
    row = pl.row_index()
    policies = pl.read_csv(small_book["book"]).with_columns(
        policy=pl.format("SECRET{}", row),
        sector=pl.when(row == 7).then(pl.lit("XX9 9QQ")).otherwise(pl.col("sector") + "QQ"),
    )
    policies.write_csv(book := tmp_path.with_name(f"{fresh_name}.csv"))
    rule = {"type": "expect_column_values_to_match_regex", "kwargs": {"column": "policy", "regex": "^P"}}
    (suite := tmp_path / "ids.json").write_text(json.dumps({"name": "ids", "expectations": [rule]}))
    options = small_book | {"book": book, "name": fresh_name, "suite": suite, "draws": 100}
    bym2.refresh(**options, escalate=False)

    environment = {name: value for name, value in os.environ.items() if not name.startswith(QUIETENERS)}
    command = [sys.executable, "-c", WATCHED, str(server.port), *refresh_arguments(**options), "--no-escalate"]
    done = subprocess.run(command, env=environment, capture_output=True)
    assert json.loads(done.stdout)["gates"]["data_quality"]["status"] == "fail", done.stderr
    assert json.loads((tmp_path / "reached.json").read_text()) == [f"127.0.0.1:{server.port}"]

    bym2.audit_pack(fresh_name, "pack.zip")
    files = [path for folder in (server.folder, tmp_path) for path in folder.rglob("*") if path.is_file()]
    assert {"report.html", "drift.html", "inputs.parquet", "mlflow.db", "pack.zip"} <= {path.name for path in files}
    kept = {"output": done.stdout + done.stderr} | {path: legible(path.read_bytes()) for path in files}
    secrets = b"SECRET1", b"XX9 9QQ", policies["sector"][0].encode()
    assert [(place, secret) for place, content in kept.items() for secret in secrets if secret in content] == []
    assert registry.evidence(fresh_name, 2).inputs.select("area", "period").is_unique().all()
