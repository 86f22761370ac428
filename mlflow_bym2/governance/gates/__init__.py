"""The gates: pure functions of evidence, policy and earlier versions.

They fail closed. A listed gate whose evidence is missing, None or NaN fails, and so does a gate that raises.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from polars.exceptions import PanicException

from mlflow_bym2.governance.gates import convergence, data, drift, experience, integrity, movement, validity
from mlflow_bym2.governance.gates.finding import MissingEvidenceError
from mlflow_bym2.schema.evidence import Baselines, Evidence
from mlflow_bym2.schema.gates import GatePolicy
from mlflow_bym2.schema.verdict import GateResult

__all__ = ["GATES", "Gate", "evaluate"]


@dataclass(frozen=True)
class Gate:
    """`basis` is 'attested' where the result rests on figures that the author's refresh reported."""

    check: Callable[[Evidence, GatePolicy, Baselines], GateResult]
    meaning: str
    basis: Literal["recomputed", "attested"] = "recomputed"
    waivable: bool = True


GATES: dict[str, Gate] = {
    "integrity": Gate(integrity.integrity, "The table is well formed, and of a kind that may go live.", waivable=False),
    "data_quality": Gate(data.data_quality, "The inputs passed their suites and control totals.", "attested"),
    "unmapped_exposure": Gate(data.unmapped_exposure, "Nearly all exposure is on the map.", "attested"),
    "area_coverage": Gate(movement.area_coverage, "Every area of the live table still gets a factor."),
    "data_volume": Gate(data.data_volume, "There are enough claims and areas to smooth."),
    "spatial_signal": Gate(data.spatial_signal, "Neighbouring areas are alike, as the model assumes.", "attested"),
    "convergence": Gate(convergence.convergence, "The sampler's draws describe the posterior.", "attested"),
    "drift": Gate(drift.drift, "The indicated table has not moved more than risk plausibly does."),
    "method_change": Gate(movement.method_change, "The table was made as the live one was."),
    "experience": Gate(experience.experience, "Each new period and region looks like the others."),
    "residual_autocorrelation": Gate(
        validity.residual_autocorrelation, "No spatial pattern is left in held-out claims.", "attested"
    ),
    "prior_sensitivity": Gate(validity.prior_sensitivity, "Other priors would give much the same table.", "attested"),
    "backtest": Gate(validity.backtest, "It predicts held-out claims as well as the live or a flat table.", "attested"),
    "off_balance": Gate(movement.off_balance, "The deployed table leaves the book's total unchanged."),
    "dislocation": Gate(movement.dislocation, "Few customers see a large change in price."),
    "fairness": Gate(validity.fairness, "Outcomes by group have been measured and reviewed.", "attested"),
}


def evaluate(evidence: Evidence, policy: GatePolicy, baselines: Baselines) -> dict[str, GateResult]:
    """The result of every gate. Those that the policy does not list for this kind of version are not applicable."""
    kind = evidence.record.fitted_kind
    listed = {"integrity", *getattr(policy.listed, kind, policy.listed.bym2)}
    unlisted = GateResult(status="not_applicable", message=f"The policy does not list this gate for {kind} versions.")
    return {
        name: _run(gate, evidence, policy, baselines) if name in listed else unlisted for name, gate in GATES.items()
    }


def _run(gate: Gate, evidence: Evidence, policy: GatePolicy, baselines: Baselines) -> GateResult:
    try:
        result = gate.check(evidence, policy, baselines)
    except MissingEvidenceError as missing:
        result = GateResult(status="fail", message=f"The evidence lacks {missing}. Refresh again to supply it.")
    except (Exception, PanicException) as error:
        cause = f"{type(error).__name__}: {str(error).partition('\n')[0][:200]}"
        result = GateResult(status="fail", message=f"The gate could not be computed ({cause}). Refresh again.")
    return result.model_copy(update={"basis": "attested"}) if gate.basis == "attested" else result
