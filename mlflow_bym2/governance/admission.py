"""What a model may take as a new version, and the facts that the ledger keeps about it."""

import hashlib
from collections.abc import Mapping

import polars as pl

from mlflow_bym2.errors import RefusedError
from mlflow_bym2.governance.chain import digest_of
from mlflow_bym2.governance.state import ModelState
from mlflow_bym2.schema.evidence import Evidence
from mlflow_bym2.schema.ledger import MAX_NAME, Actor


def admit(
    model: ModelState, actor: Actor, evidence: Evidence, parent: Evidence | None, files: Mapping[str, str]
) -> dict[str, object]:
    """`parent` is the registry's own copy of the version that a selection names; `files` maps paths to hashes."""
    record = evidence.record
    if not record.author.strip() or len(record.author) > MAX_NAME or not record.author.isprintable():
        raise RefusedError("The evidence does not name its author.")
    authors, fitted_kind, fitted_in = [record.author.strip(), actor.name], record.kind, None
    if record.kind == "selection":
        if record.parent is None or parent is None:
            raise RefusedError(f"A selection must inherit its fit from a version of {model.name}.")
        origin = model.versions[record.parent.version]
        if record.parent.kind != origin.fitted_kind or not _same_fit(evidence, parent):
            raise RefusedError(f"The selection's fit is not that of its parent, version {record.parent.version}.")
        authors, fitted_kind = [*origin.authors, *authors], origin.fitted_kind
        fitted_in = origin.parent or record.parent.version
    if fitted_kind == "imported" and model.spells:
        raise RefusedError(f"{model.name} has had a live table, so it takes no imported table. Refresh it instead.")
    return {
        "kind": record.kind,
        "fitted_kind": fitted_kind,
        "parent": fitted_in,
        "authors": list(dict.fromkeys(authors)),
        "model": digest_of(files),
        "files": files,
        "table": _table_digest(evidence.table),
    }


def _same_fit(selection: Evidence, parent: Evidence) -> bool:
    def indicated(evidence: Evidence) -> pl.DataFrame:
        return evidence.table.select(pl.col("^(area|indicated)$"))

    return selection.record.parts == parent.record.parts and indicated(selection).equals(indicated(parent))


def _table_digest(table: pl.DataFrame) -> str:
    """Of the factors that are charged, to six places, so that a table is known again whatever came with it."""
    try:
        charged = table.select("area", "relativity").sort("area").write_csv(float_precision=6)
    except pl.exceptions.PolarsError:
        raise RefusedError("The evidence has no table of areas and relativities.") from None
    return hashlib.sha256(charged.encode()).hexdigest()
