"""Refit a version from its own evidence, and record whether the two agree."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mlflow_bym2.areas import are_postal, sector_of
from mlflow_bym2.errors import InputError, examples
from mlflow_bym2.evidence.agreement import parameter_differences, table_differences
from mlflow_bym2.evidence.assess import assess
from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.governance.gates import evaluate
from mlflow_bym2.governance.state import YEAR
from mlflow_bym2.jobs.estimate import Estimator
from mlflow_bym2.progress import stage
from mlflow_bym2.rating.selection import deploy
from mlflow_bym2.registry.client import connect
from mlflow_bym2.schema.evidence import Baseline, Baselines, Evidence
from mlflow_bym2.schema.gates import GatePolicy
from mlflow_bym2.schema.reproduction import Reproduced

_SEVERITY = {"warn": 1, "fail": 2}


def reproduce(name: str, version: int) -> Reproduced:
    """Only someone who is not an author turns the version's attested gates into reproduced ones."""
    registry = connect()
    stored = registry.evidence(name, version)
    selection = stored.record.selection
    live = selection.against if selection else registry.live(name, stored.record.created_at)
    roles = {"live": live, "year_ago": registry.live(name, stored.record.created_at - YEAR)}
    baselines = Baselines(**{role: Baseline(n, registry.evidence(name, n)) for role, n in roles.items() if n})
    refit = _refit(stored, baselines)
    differences = (
        *table_differences(stored.table, refit),
        *_selection_differences(stored, baselines),
        *parameter_differences(stored.record.parts, refit.record.parts),
        *_gate_differences(stored, refit, registry.policy(name).gates, baselines),
    )
    pairs = stored.table.join(refit.table, on="area")
    largest = np.abs(np.log(pairs["indicated"].to_numpy() / pairs["indicated_right"].to_numpy())).max(initial=0)
    result = Reproduced(
        name=name, version=version, agrees=not differences, largest_gap=largest, differences=differences
    )
    reason = "The refit agrees." if result.agrees else differences[0]
    registry.record(name, version, "reproduced", reason, result.model_dump(mode="json", exclude={"name", "version"}))
    return result


def _refit(stored: Evidence, baselines: Baselines) -> Evidence:
    settings, book = stored.record.settings, stored.record.book
    if (kind := stored.record.fitted_kind) not in ("bym2", "challenger"):
        raise InputError(f"A table of the kind {kind} has no fit to reproduce.")
    if not (settings and book) or stored.inputs is None or stored.areas is None or stored.edges is None:
        raise InputError("The evidence lacks the settings, inputs or map that a refit needs.")
    graph = AreaGraph.from_frames(stored.areas, stored.edges)  # Scaled afresh, not as the record says.
    if kind == "challenger":
        from mlflow_bym2.evidence.league import challenger_table
        from mlflow_bym2.models.challengers import challenger

        _refuse_other_districts(stored, graph)
        smoother = challenger(stored.record.method, decay=settings.decay or 1.0, seed=settings.seed)
        table = challenger_table(smoother, graph, stored.inputs, stored.covariates, book)
        return assess(replace(stored, table=table, effects=None), graph, baselines, smoother=smoother)
    estimated = Estimator(graph, stored.inputs, stored.covariates, book, settings).estimate()
    refit = replace(stored, table=estimated.table, effects=estimated.effects, traces=estimated.traces)
    with stage("assess", "Back-testing"):
        return assess(refit.noting(parts=estimated.parts), graph, baselines, fits=estimated.fits, draws=estimated.draws)


def _refuse_other_districts(stored: Evidence, graph: AreaGraph) -> None:
    """Release 0.1.0 took labels such as S100 for sectors. A refit would disagree, and bar an honest table."""
    record = stored.record
    used_them = record.libraries.get("mlflow-bym2") == "0.1.0" and record.method in ("district_glm", "gbm")
    if used_them and not sector_of(graph.ids).has_nulls() and not are_postal(graph.ids):
        raise InputError("Release 0.1.0 grouped these areas by their labels, so no refit can agree. Adopt it again.")


def _selection_differences(stored: Evidence, baselines: Baselines) -> Iterator[str]:
    assert stored.record.settings is not None
    table = deploy(stored, stored.record.settings, baselines.live).table
    if len(odd := table["area"].filter(~np.isclose(table["relativity"], stored.table["relativity"], rtol=1e-9))):
        yield f"The deployed factor does not follow from the indicated one and the rules in {examples(odd)}."


def _gate_differences(stored: Evidence, refit: Evidence, policy: GatePolicy, baselines: Baselines) -> Iterator[str]:
    given, found = (evaluate(evidence, policy, baselines) for evidence in (stored, refit))
    for gate, result in found.items():
        # Drift is attested only where the figure for noise spares it, so an honest failure is not.
        is_attested = "attested" in (result.basis, given[gate].basis)
        if is_attested and _SEVERITY.get(result.status, 0) > _SEVERITY.get(given[gate].status, 0):
            yield f"The gate {gate} gives {result.status} on the refit: {result.message}"
