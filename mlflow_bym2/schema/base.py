"""The three kinds of schema: what is stored, what users set, and what a verb returns."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from mlflow_bym2.errors import InputError

Source = Any
"""A path or, from Python, a Polars, pandas or GeoPandas frame."""


def _listed(value: object) -> object:
    return (value,) if isinstance(value, str | int | float | Path) else value


ONE_OR_MANY = BeforeValidator(_listed)
Names = Annotated[tuple[str, ...], ONE_OR_MANY]
"""A repeatable option: one name, or several."""


def source(description: str, default: Any = None) -> Any:
    """A setting that names a file. Its content is evidence; its path is not stored."""
    return Field(default, description=description, exclude=True, json_schema_extra={"source": True})


def defaults(settings: type["Settings"]) -> Any:
    """A field that starts as these settings' defaults. Making them on import would slow every command."""
    return Field(default_factory=lambda: settings())


class Stored(BaseModel):
    """Immutable and strict. A statistic that could not be computed is None, which every gate treats as missing."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Result(Stored):
    """What a verb returns, and what `--json` prints."""

    @property
    def exit_status(self) -> int:
        return 0


class Settings(Stored):
    """Options of a verb. Each field is at once a CLI option, a TOML key and a Python keyword."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    @classmethod
    def gather(cls, config: str | Path | None = None, **options: Any) -> Self:
        """Settings from a TOML file, overridden by each option that is not None."""
        given = cls._from_toml(Path(config)) if config else {}
        given |= {key: value for key, value in options.items() if value is not None}
        try:
            return cls(**given)
        except ValidationError as error:
            raise InputError("; ".join(map(_complaint, error.errors()))) from None

    @classmethod
    def is_source(cls, key: str) -> bool:
        return key in cls.model_fields and cls.model_fields[key].json_schema_extra == {"source": True}

    @classmethod
    def _from_toml(cls, path: Path) -> dict[str, Any]:
        def beside(value: object) -> object:
            return [beside(item) for item in value] if isinstance(value, list) else path.parent / str(value)

        return {key: beside(value) if cls.is_source(key) else value for key, value in read_toml(path).items()}


def read_toml(path: Path) -> dict[str, Any]:
    """With its top-level keys spelt as fields are."""
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as a UTF-8 TOML file: {error}") from None
    return {key.lower().replace("-", "_"): value for key, value in document.items()}


def _complaint(error: Any) -> str:
    message = error["msg"].removeprefix("Value error, ")
    if not error["loc"]:
        return message
    option = "--" + str(error["loc"][0]).replace("_", "-")
    if error["type"] == "extra_forbidden":
        return f"there is no option {option}"
    return f"{option} is required" if error["type"] == "missing" else f"{option} {error['input']!r}: {message}"
