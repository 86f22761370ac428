"""The console's first page: what waits for me, what is overdue, and what is live."""

from collections.abc import Iterable

from flask import url_for

from mlflow_bym2.report.blocks import Block, Cell, Fact, Facts, Section, Text, table
from mlflow_bym2.report.sections.summary import state_cell
from mlflow_bym2.report.wording import MISSING, day, number, spoken
from mlflow_bym2.schema.ledger import REGISTRY
from mlflow_bym2.schema.status import ModelSummary, Queue, Waiting

_FOR_OTHERS = 200


def address(name: str, version: int | None = None) -> str:
    return url_for(".version", name=name, number=version) if version else url_for(".model", name=name)


def queue_facts(queue: Queue) -> Facts:
    mine = sum(item.need.mine for item in queue.waiting)
    counts = {
        "Waiting for you": mine,
        "Waiting for others": len(queue.waiting) - mine,
        "Reviews overdue": sum(model.overdue for model in queue.models),
        "Live tables": sum(model.live is not None for model in queue.models),
    }
    return Facts([Fact(label, number(count)) for label, count in counts.items()])


def queue_sections(queue: Queue) -> list[Section]:
    mine = [item for item in queue.waiting if item.need.mine]
    others = [item for item in queue.waiting if not item.need.mine]
    overdue = [model for model in queue.models if model.overdue]
    waiting: list[Block] = [_waiting(mine) if mine else Text("Nothing waits for you.", "quiet")]
    note = f"The oldest {_FOR_OTHERS}." if len(others) > _FOR_OTHERS else ""
    waiting.append(_waiting(others[:_FOR_OTHERS], f"Waiting for others ({len(others):,})", note))
    nothing = Text("There is no model that you may read. An actuary registers one with mlflow-bym2 refresh.", "quiet")
    late = Section("overdue", "Reviews overdue", "These tables are still live and quoting.", [_models(overdue)])
    return [
        Section("waiting", "Waiting for you", "", waiting),
        *([late] if overdue else []),
        Section("live", "What is live", "", [_models(queue.models) if queue.models else nothing]),
    ]


def _waiting(items: Iterable[Waiting], folded_as: str = "", note: str = "") -> Block:
    rows = (
        [
            _item(item),
            state_cell(item.state) if item.state else Cell("Proposed", tone="info"),
            spoken(item.need.text),
            day(item.since),
        ]
        for item in items
    )
    return table(folded_as, ["Item", "State", "Needs", ">Since"], rows, note=note, folded=bool(folded_as))


def _item(item: Waiting) -> Cell:
    if item.name == REGISTRY:
        return Cell("The registry's default policy")
    what = f"version {item.version}" if item.version else "policy"
    return Cell(f"{item.name}, {what}", link=address(item.name, item.version))


def _models(models: Iterable[ModelSummary]) -> Block:
    rows = (
        [
            Cell(model.name, link=address(model.name)),
            Cell(f"Version {model.live}", link=address(model.name, model.live)) if model.live else "Nothing",
            day(model.live_since),
            Cell(f"Overdue since {day(model.review_due)}", tone="caution") if model.overdue else day(model.review_due),
            Cell(f"Version {model.latest}", link=address(model.name, model.latest)) if model.latest else MISSING,
        ]
        for model in models
    )
    return table("", ["Model", "Live", "Since", "Review due", "Latest"], rows)
