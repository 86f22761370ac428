"""What a section is made of. Every string is plain text, but for a figure's SVG, which `charts` has escaped."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

Tone = Literal["good", "caution", "bad", "quiet", "info"]


@dataclass(frozen=True)
class Cell:
    text: str
    note: str = ""
    tone: Tone | None = None
    """Drawn as a badge, with a shape as well as a colour."""
    area: bool = False
    """The text is an area's key, which a page can find on its map."""
    link: str = ""

    @property
    def is_short(self) -> bool:
        """Too short to be worth wrapping."""
        return max(len(self.text), len(self.note)) <= 22


@dataclass(frozen=True)
class Text:
    text: str
    tone: Tone | None = None
    kind: str = "text"


@dataclass(frozen=True)
class Heading:
    text: str
    kind: str = "heading"


@dataclass(frozen=True)
class Points:
    points: Sequence[str]
    kind: str = "points"


@dataclass(frozen=True)
class Badges:
    """A row of cells, on a page only."""

    cells: Sequence[Cell]
    kind: str = "badges"


@dataclass(frozen=True)
class Verdict:
    tone: Tone
    headline: str
    detail: str = ""
    points: Sequence[str] = ()
    """What is still needed, or what is wrong."""
    kind: str = "verdict"


@dataclass(frozen=True)
class Fact:
    label: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Facts:
    """A row of headline figures."""

    facts: Sequence[Fact]
    kind: str = "facts"


@dataclass(frozen=True)
class Column:
    label: str
    numeric: bool


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    note: str
    folded: bool
    """Detail that a page keeps closed until asked, and that the PDF leaves to the evidence."""
    kind: str = "table"


@dataclass(frozen=True)
class Figure:
    title: str
    svg: str
    note: str = ""


@dataclass(frozen=True)
class Figures:
    """Figures of one size, side by side."""

    figures: Sequence[Figure]
    across: int = 2
    kind: str = "figures"


Block = Text | Heading | Points | Badges | Verdict | Facts | Table | Figures


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    lead: str
    blocks: Sequence[Block] = ()


def table(
    title: str, headers: Iterable[str], rows: Iterable[Iterable[object]], *, note: str = "", folded: bool = False
) -> Table:
    """A header that starts with '>' marks a column of numbers."""
    columns = [Column(header.removeprefix(">"), header.startswith(">")) for header in headers]
    cells = [[cell if isinstance(cell, Cell) else Cell(str(cell)) for cell in row] for row in rows]
    return Table(title, columns, cells, note, folded)


def pairs(title: str, rows: Iterable[tuple[str, Cell | str]], *, folded: bool = False) -> Table:
    """Labels and their values, with no header. A label whose value is empty is left out."""
    return table(title, ["", ""], (row for row in rows if row[1]), folded=folded)
