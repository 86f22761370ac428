"""Two versions side by side."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from mlflow_bym2.report.blocks import Cell, Section, Table, table
from mlflow_bym2.report.sections import factors, movement
from mlflow_bym2.report.sections.fit import estimate
from mlflow_bym2.report.sections.gates import result_cell
from mlflow_bym2.report.sections.summary import origin, span, state_cell
from mlflow_bym2.report.subject import Subject
from mlflow_bym2.report.wording import MISSING, day, figure, number, titled

Column = Mapping[str, Cell | str]


def comparison(old: Subject, new: Subject, headers: tuple[str, str]) -> list[Section]:
    """`new` must have `old` as its baseline."""

    def beside(title: str, label: str, column: Callable[[Subject], Column], absent: str = MISSING) -> Table:
        left, right = column(old), column(new)
        rows = [[key, left.get(key, absent), right.get(key, absent)] for key in {**left, **right}]
        return table(title, [label, *headers], rows)

    settings = beside("Settings that differ", "Setting", _settings, "Default")
    blocks = [
        beside("", "About", _about),
        replace(settings, rows=[row for row in settings.rows if row[1] != row[2]]),
        beside("Parameters, with 95% intervals", "Parameter", _parameters),
        beside("Gates", "Gate", _gates),
    ]
    sections = [Section("beside", "Side by side", "", blocks), factors.atlas(new), movement.dislocation(new)]
    return [section for section in sections if section]


def _about(subject: Subject) -> Column:
    record, factor = subject.record, subject.evidence.table["relativity"]
    column: dict[str, Cell | str] = {"State": state_cell(subject.status.state)} if subject.status else {}
    column |= {"Made": f"{origin(record)} by {record.author} on {day(record.created_at)}", "Areas": number(len(factor))}
    column["Lowest, median and highest factor"] = ", ".join(number(factor.quantile(q), 3) for q in (0, 0.5, 1))
    if book := record.book:
        column |= {"Periods": span(book.periods), "Exposure": number(book.exposure), "Claims": number(book.claims)}
    return column


def _settings(subject: Subject) -> Column:
    record = subject.record
    fitted = factors.chosen(record.settings) if record.settings else []
    return dict([*fitted, *(factors.chosen(record.selection.rules) if record.selection else [])])


def _parameters(subject: Subject) -> Column:
    return {
        f"{name}, {part.name}": "{0} ({2})".format(*estimate(p))
        for part in subject.record.parts
        for name, p in part.parameters.items()
    }


def _gates(subject: Subject) -> Column:
    gates = subject.status.gates if subject.status else {}
    return {titled(name): result_cell(r, "" if r.value is None else figure(r.value)) for name, r in gates.items()}
