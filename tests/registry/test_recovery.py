"""Backup and restore as docs/deployment.md gives them, and an artifact store on S3."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

import mlflow_bym2 as bym2
from tests.fixtures.servers import Server, free_port, listens, wait_until

pytestmark = pytest.mark.slow


def restored_database(uri, folder, postgres):
    if uri.startswith("sqlite"):
        with closing(sqlite3.connect(uri.removeprefix("sqlite:///"))) as database:
            database.execute("VACUUM INTO ?", [str(folder / "mlflow.db")])
        return f"sqlite:///{folder / 'mlflow.db'}"
    postgres.run("pg_dump", "--format=custom", "--file=registry.dump", uri)
    postgres.run("pg_restore", "--no-owner", "--dbname", new := postgres.create("template0"), "registry.dump")
    return new


def test_a_restored_backup_verifies_and_a_checkpoint_shows_what_came_after_it(
    registry, each_database, postgres, add_version, release, tmp_path, monkeypatch
):
    (elsewhere := tmp_path / "restored").mkdir()
    keys = bym2.audit_keygen("firm.key")
    with Server(each_database, tmp_path) as server:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", server.url)
        release(add_version().version)
        add_version()
        bym2.audit_checkpoint(keys.private, "before.json")
        database = restored_database(each_database, elsewhere, postgres)
        shutil.copytree("mlartifacts", elsewhere / "mlartifacts")
        bym2.comment("motor", 1, "After the backup.")
        bym2.audit_checkpoint(keys.private, "after.json")
    shutil.rmtree("mlartifacts")
    with Server(database, elsewhere) as server:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", server.url)
        assert bym2.doctor().exit_status == 0
        before, after = (bym2.audit_verify(checkpoint=f"{when}.json", key=keys.public) for when in ("before", "after"))
        assert (before.findings, [finding.place for finding in after.findings]) == ((), ["motor event 7"])
        assert release(2).state == "live"
        assert bym2.load_model("models:/motor@production").territory_relativities().height == 225


@pytest.fixture
def s3(tmp_path):
    """MinIO on loopback, with the bucket `tables`. Yields a client, and the environment of a server that uses it."""
    if not shutil.which("minio"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("minio is not on PATH")
    import boto3

    port, user, secret = free_port(), "tests", "secret-of-the-tests"
    address, own = f"http://127.0.0.1:{port}", {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    command = ["minio", "server", "--quiet", "--address", f"127.0.0.1:{port}", tmp_path / "minio"]
    with subprocess.Popen(
        command, env=os.environ | own | {"MINIO_ROOT_USER": user, "MINIO_ROOT_PASSWORD": secret}
    ) as minio:
        try:
            wait_until(lambda: listens(port), "MinIO")
            keys = {"aws_access_key_id": user, "aws_secret_access_key": secret}
            client = boto3.client("s3", "us-east-1", endpoint_url=address, **keys)
            client.create_bucket(Bucket="tables")
            environment = {"MLFLOW_S3_ENDPOINT_URL": address, "AWS_EC2_METADATA_DISABLED": "true"}
            yield client, environment | {name.upper(): value for name, value in keys.items()}
        finally:
            minio.terminate()


def test_a_refresh_on_s3_is_released_and_a_changed_object_is_found_and_restored(
    registry, registry_uri, s3, small_book, release, tmp_path, monkeypatch
):
    client, environment = s3
    with Server(registry_uri, tmp_path, "--artifacts", "s3://tables/mlflow", **environment) as server:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", server.url)
        assert release(bym2.refresh(**small_book, name="motor").version).state == "live"
        objects = [each["Key"] for each in client.list_objects_v2(Bucket="tables")["Contents"]]
        (key,) = (key for key in objects if key.endswith("evidence/table.parquet"))
        through_mlflow = f"/api/2.0/mlflow-artifacts/artifacts/{key.removeprefix('mlflow/')}"
        assert server.request("admin", "PUT", through_mlflow, data=b"other").status_code == 403
        client.put_object(Bucket="tables", Key=key, Body=b"other")
        assert [finding.place for finding in bym2.audit_verify("motor").findings] == ["motor version 1"]
        with pytest.raises(bym2.IntegrityError):
            bym2.load_model("models:/motor@production")
        assert bym2.audit_repair("motor", "An object was overwritten.").ok
        assert bym2.load_model("models:/motor@production").territory_relativities().height == 225
