"""The checks of `doctor` that are made where the database is open."""

from collections.abc import Iterator, Sequence
from importlib.metadata import entry_points, requires, version

from packaging.requirements import Requirement

from mlflow_bym2 import __version__
from mlflow_bym2.errors import examples
from mlflow_bym2.governance.state import ModelState
from mlflow_bym2.registry import ledger, mirror, triggers
from mlflow_bym2.registry.database import Database
from mlflow_bym2.registry.names import ALIAS
from mlflow_bym2.registry.tables import REVISION
from mlflow_bym2.schema.health import Diagnosis
from mlflow_bym2.schema.ledger import REGISTRY, EventFilter

_PLUGINS = {"mlflow.model_registry_store": ("sqlite", "postgresql"), "mlflow.artifact_repository": ("models",)}


def _judged(check: str, sound: str, fault: str | None, status: str = "fail") -> Diagnosis:
    return Diagnosis.model_validate({"check": check, "status": status if fault else "pass", "message": fault or sound})


def installation(where: str) -> Iterator[Diagnosis]:
    """Whether MLflow, in this environment, is one that the guard knows and will load it."""
    wanted = next(need for need in map(Requirement, requires("mlflow-bym2") or ()) if need.name == "mlflow")
    found = f"mlflow-bym2 {__version__} with MLflow {version('mlflow')}"
    unknown = version("mlflow") not in wanted.specifier
    yield _judged(f"versions, {where}", f"{found}.", f"{found}, but it needs {wanted}." if unknown else None)
    displaced = [
        f"{group}:{scheme}"
        for group, schemes in _PLUGINS.items()
        for scheme in schemes
        if {point.module.partition(".")[0] for point in entry_points(group=group, name=scheme)} != {"mlflow_bym2"}
    ]
    fault = f"The entry points {examples(displaced)} are missing, or another plugin claims them. Reinstall."
    yield _judged(f"guard, {where}", "MLflow loads the guard and the check on loading.", fault if displaced else None)


def examine(db: Database, states: Sequence[ModelState]) -> Iterator[Diagnosis]:
    if not db.installed:
        yield _judged("ledger", f"Nothing is governed in {db} yet. The first refresh makes the ledger.", None)
        return
    other = f"The ledger's tables are at revision {db.revision()}, and this release uses {REVISION}."
    yield _judged("ledger", f"Its tables are at revision {REVISION}.", None if db.revision() == REVISION else other)
    with db.reading() as connection:
        absent = [trigger.name for trigger in triggers.missing(connection)]
        restored = ledger.read_events(connection, REGISTRY, EventFilter(action=("triggers_restored",), last=1))
        moved = [
            m.name for m in states if mirror.read_aliases(connection, m.name) != ({ALIAS: m.live} if m.live else {})
        ]
    since = f" Some were found missing, and restored, on {restored[0].at:%Y-%m-%d}." if restored else ""
    fault = f"Missing: {examples(absent)}. Run `audit verify`. A restart of the server, or any decision, restores them."
    yield _judged("triggers", f"All {len(triggers.TRIGGERS)} are in place.{since}", fault if absent else None)
    fault = f"The alias of {examples(moved)} is not where the ledger has it. Run `audit verify`."
    yield _judged("aliases", "Each is where the ledger has it.", fault if moved else None)
    fault = "Names are taken on trust. Run `mlflow-bym2 serve` before several people rely on this registry."
    signed_in = ledger.registry_state(db).authentication_required
    yield _judged("authentication", "Only people who sign in can decide.", None if signed_in else fault, "warn")
    unnamed = [m.name for m in states if m.name != REGISTRY and not (m.policy.owners and m.policy.validators)]
    fault = f"The policy of {examples(unnamed)} names no owner or no validator, so any reader can act as one."
    yield _judged("roles", "Each policy names its owners and validators.", fault if unnamed else None, "warn")
