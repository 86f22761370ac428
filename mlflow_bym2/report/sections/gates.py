"""What the gates said, and what people said."""

from collections.abc import Iterator, Sequence

from mlflow_bym2.governance.gates import GATES
from mlflow_bym2.report.blocks import Badges, Block, Cell, Section, Tone, table
from mlflow_bym2.report.sections.summary import failing, state_cell
from mlflow_bym2.report.subject import Subject
from mlflow_bym2.report.wording import day, figure, instant, spoken, titled
from mlflow_bym2.schema.status import Signature, VersionStatus
from mlflow_bym2.schema.verdict import GateResult

_RESULTS: dict[str, tuple[str, Tone]] = {
    "fail": ("Fail", "bad"),
    "warn": ("Warning", "caution"),
    "waived": ("Waived", "info"),
    "pass": ("Pass", "good"),
    "not_applicable": ("Not applicable", "quiet"),
}
_BASES = {
    "recomputed": "Recomputed: the registry worked it out from the stored table and inputs.",
    "attested": "Attested: it rests on figures that the author's refresh reported.",
    "reproduced": "Reproduced: someone else has refitted the version and confirmed the author's figures.",
}


def result_cell(result: GateResult, note: str = "") -> Cell:
    word, tone = _RESULTS[result.status]
    return Cell(word, note, tone)


def gates(subject: Subject, *, fold: bool = True) -> Section | None:
    """With `fold`, the gates that pass are named, and their figures kept until asked for."""
    if not (status := subject.status):
        return None

    def having(*results: str) -> list[tuple[str, GateResult]]:
        return [(name, found) for result in results for name, found in status.gates.items() if found.status == result]

    raised, passed = having("fail", "warn", "waived"), having("pass")
    unused = [[titled(name), result.message] for name, result in having("not_applicable")]
    blocks: list[Block] = [_results("", raised + passed)]
    if fold:
        blocks = [
            _results("", raised),
            Badges([Cell(titled(name), tone="good") for name, _ in passed]),
            _results(f"Gates that pass ({len(passed)})", passed, folded=True),
        ]
    blocks.append(table(f"Gates that do not apply ({len(unused)})", ["Gate", "Why"], unused, folded=True))
    lead = "A failed gate blocks the version unless it is waived. A warning must be acknowledged by whoever approves."
    return Section("gates", "Gates", lead, blocks)


def _results(title: str, results: Sequence[tuple[str, GateResult]], *, folded: bool = False) -> Block:
    rows = (
        [
            Cell(titled(name), GATES[name].meaning if name in GATES else ""),
            result_cell(result, result.basis),
            figure(result.value),
            figure(result.threshold),
            spoken(result.message),
        ]
        for name, result in results
    )
    note = " ".join(meaning for basis, meaning in _BASES.items() if any(r.basis == basis for _, r in results))
    return table(title, ["Gate", "Result", ">Value", ">Threshold", "Finding"], rows, note=note, folded=folded)


def sign_offs(subject: Subject) -> Section | None:
    blocks = list(_signatures(subject.status)) if subject.status else []
    return Section("sign-offs", "Sign-offs", "", blocks) if blocks else None


def signer(name: str, authenticated: bool) -> Cell:
    return Cell(name, "" if authenticated else "not authenticated")


def _signatures(status: VersionStatus) -> Iterator[Block]:
    def row(what: Cell, signature: Signature) -> list[Cell | str]:
        return [what, signer(signature.by, signature.authenticated), instant(signature.at), signature.reason]

    rows = [
        *(row(Cell("Approved", ", ".join(f"read {g}" for g in a.acknowledged)), a) for a in status.approvals),
        *(row(Cell(f"Waived {w.gate.replace('_', ' ')}", f"until {day(w.until)}"), w) for w in status.waivers),
        *(row(Cell("Reproduced" if r.agrees else "Could not reproduce"), r) for r in status.reproductions),
    ]
    if rows:
        yield table("", ["Decision", "By", "When", "Reason"], rows)
    if status.passed_over:
        yield table(
            "Versions rejected or blocked since the last promotion",
            ["Version", "State", "By", "Gates"],
            ([str(v.version), state_cell(v.state), ", ".join(v.authors), failing(v)] for v in status.passed_over),
        )
