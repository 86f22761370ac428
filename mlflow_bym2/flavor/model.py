"""A loaded table, and the pyfunc around it."""

from functools import cached_property
from typing import Any

import polars as pl

from mlflow_bym2.errors import InputError, examples
from mlflow_bym2.rating.lookup import SCORED, Lookup, Unknown
from mlflow_bym2.schema.evidence import Evidence


class TerritoryModel:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence

    def territory_relativities(self) -> pl.DataFrame:
        """One row an area, starting with area, relativity, lower, upper and ln_offset."""
        return self.evidence.table.clone()

    def predict(self, frame: Any, *, area: str = "area", unknown: Unknown = "error") -> Any:
        """The factor for each row of a Polars or pandas frame, as a frame of the same kind.

        `rated_as` is the key that gave the factor, and `match` says if that is the id's own area or a stand-in.
        """
        if isinstance(frame, pl.LazyFrame):
            frame = frame.select(pl.selectors.by_name(area, require_all=False)).collect()
        if not hasattr(frame, "columns"):
            raise InputError(f"predict takes a Polars or pandas frame with a column {area!r}.")
        if area not in frame.columns:
            raise InputError(f"The frame has no column {area!r}, only {examples(frame.columns)}. Name it with area=.")
        if isinstance(frame, pl.DataFrame):
            return self._lookup.score(frame[area], unknown)
        scored = self._lookup.score(pl.Series(frame[area].astype("string")), unknown)
        return scored.with_columns(pl.col("match").cast(pl.String)).to_pandas().set_axis(frame.index)

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.evidence)


class PyfuncModel:
    def __init__(self, model: TerritoryModel) -> None:
        self._model = model

    @staticmethod
    def signature() -> Any:
        from mlflow.models import ModelSignature
        from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

        text = ("area", "rated_as", "match")
        return ModelSignature(
            inputs=Schema([ColSpec("string", "area")]),
            outputs=Schema([ColSpec("string" if column in text else "double", column) for column in SCORED]),
            params=ParamSchema([ParamSpec("unknown", "string", "error")]),
        )

    def get_raw_model(self) -> TerritoryModel:
        return self._model

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> Any:
        from mlflow.exceptions import MlflowException

        try:
            scored = self._model.predict(model_input, unknown=(params or {}).get("unknown", "error"))
        except InputError as error:
            # The scoring server passes on the message of no other kind of error.
            raise MlflowException.invalid_parameter_value(str(error)) from error
        # MLflow serves NaN as a bare NaN, which is not JSON. It serves pandas' NA as null.
        gaps = scored.columns[scored.isna().any()]
        return scored.astype({column: "Float64" if scored[column].dtype == float else "string" for column in gaps})
