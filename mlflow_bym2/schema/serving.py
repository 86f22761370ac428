"""The options of `serve`."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from mlflow_bym2.schema.base import Names, Result, Settings, source


class ServeSettings(Settings):
    host: str = Field("127.0.0.1", description="The address to listen on.")
    port: int = Field(5000, ge=1, le=65535, description="The port to listen on.")
    artifacts: str | None = Field(
        None, description="Folder or URI (s3://...) for uploaded files. Default: mlartifacts, beside a SQLite file."
    )
    allowed_host: Names = Field((), description="A name, as NAME or NAME:PORT, by which people reach the server.")
    tls_cert: Path | None = source("PEM certificate chain, to serve HTTPS.")
    tls_key: Path | None = source("Its private key.")
    workers: int = Field(1, ge=1, le=64, description="Server processes. Each serves many requests at once.")

    @model_validator(mode="after")
    def _has_both(self) -> Self:
        if bool(self.tls_cert) != bool(self.tls_key):
            raise ValueError("--tls-cert and --tls-key go together")
        return self

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.tls_cert else 'http'}://{host}:{self.port}"


class Stopped(Result):
    url: str
