"""The page of a model, and the history of one of its areas."""

from collections.abc import Iterator, Sequence
from functools import partial

import polars as pl

from mlflow_bym2.console.queue import address
from mlflow_bym2.rating.lookup import Lookup
from mlflow_bym2.registry.interface import Registry
from mlflow_bym2.report.blocks import Section
from mlflow_bym2.report.sections.history import events_table, policy_blocks, spells, spells_table, versions_table
from mlflow_bym2.report.wording import day, number
from mlflow_bym2.schema.evidence import Evidence
from mlflow_bym2.schema.ledger import Event
from mlflow_bym2.schema.policy import PolicyStatus
from mlflow_bym2.schema.status import VersionSummary

_SPELLS = 8
_PERIODS = 12


def model_sections(
    policy: PolicyStatus, versions: Sequence[VersionSummary], events: Sequence[Event], shown: Sequence[Event]
) -> list[Section]:
    link = partial(address, policy.name)
    return [
        Section("versions", "Versions", "", [versions_table(versions, link), spells_table(spells(events)[::-1], link)]),
        Section("timeline", "Timeline", "Newest first. Refusals are recorded too.", [events_table(shown[::-1], link)]),
        Section("policy", "Policy", "", list(policy_blocks(policy))),
    ]


def area_history(registry: Registry, name: str, version: int, area: str) -> list[tuple[str, str]]:
    """The area's factor in the version on show, and then in the tables that were last live."""

    def factor(of: int) -> str:
        found = Lookup(registry.evidence(name, of)).find(pl.Series([area])).row(0, named=True)
        by = "" if found["match"] == "area" else f" ({found['match']})"
        return "not rated" if found["match"] == "unknown" else number(found["relativity"], 3) + by

    def rows() -> Iterator[tuple[str, str]]:
        live = spells(registry.events(name, action=("promoted", "rolled_back"), last=_SPELLS))
        if version not in {spell.version for spell in live}:
            yield f"This version, {version}", factor(version)
        for spell in reversed(live):
            yield f"Version {spell.version}, from {day(spell.start)}", factor(spell.version)

    return list(rows())


def claims_by_period(evidence: Evidence, area: str) -> list[tuple[str, str]]:
    """Newest first, over all perils. A book with one period has nothing to add to the area's totals."""
    if evidence.inputs is None or evidence.inputs["period"].n_unique() < 2:
        return []
    totals = evidence.inputs.filter(area=area).group_by("period").agg(pl.sum("claims", "expected"))
    newest = totals.sort("period", descending=True).head(_PERIODS).rows()
    return [(period, f"{number(claims)} against {number(expected, 1)}") for period, claims, expected in newest]
