"""Options that settle how an ambiguous file is read."""

from pydantic import Field

from mlflow_bym2.schema.base import Settings


class FileFormat(Settings):
    sheet: str | None = Field(None, description="Worksheet of an XLSX file that has several.")
