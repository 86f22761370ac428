"""Options that settle how an ambiguous file is read."""

from typing import Literal

from pydantic import Field

from mlflow_bym2.schema.base import Settings


class FileFormat(Settings):
    sheet: str | None = Field(None, description="Worksheet of an XLSX file that has several.")
    encoding: str = Field("utf-8", description="Encoding of the CSV files, such as cp1252 or utf-16.")
    decimal: Literal["point", "comma"] | None = Field(
        None, description="Decimal mark, for a column whose numbers could be read both ways, such as 1,234."
    )
    date_order: Literal["dmy", "mdy"] | None = Field(
        None, description="Day or month first, for dates that could be read both ways, such as 01/02/2024."
    )
