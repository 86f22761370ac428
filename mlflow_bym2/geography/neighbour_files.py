"""Parsers of the text formats for neighbours: GAL, GWT, INLA, WinBUGS and Matrix Market.

libpysal's readers turn the id "001" into 1 and lose lone areas, so they are not used. Weights are ignored, since the
ICAR model has none.
"""

import io
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from mlflow_bym2.errors import InputError, examples
from mlflow_bym2.geography import limits
from mlflow_bym2.geography.content import MapContent, check_ids, links_between, mending_notes
from mlflow_bym2.tables.limits import ID_CHARACTERS, hold

Parser = Callable[[str, str], MapContent]
"""Takes the file's text, and its name as messages give it."""

NUMBERED_KINDS = ("inla", "winbugs", "matrix market")
"""Formats whose areas are the numbers of their nodes. Their parsers return the ids in the order of those numbers."""

_COMMENT = re.compile(r"#.*")


def parser_for(path: Path) -> Parser | None:
    """By the file's suffix, or else by how it opens. None for any other file."""
    by_suffix = {".gal": parse_gal, ".gwt": parse_gwt, ".graph": parse_inla, ".mtx": parse_matrix_market}
    if path.suffix.lower() in by_suffix:
        return by_suffix[path.suffix.lower()]
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        opening = _COMMENT.sub("", stream.read(4096)).lstrip()
    openings = {
        r"%%MatrixMarket": parse_matrix_market,
        r"list\s*\(": parse_winbugs,
        r"\d+\s+\d+[ \t]+\d+\s": parse_inla,
    }
    return next((parser for pattern, parser in openings.items() if re.match(pattern, opening)), None)


def read_neighbour_file(path: Path, parser: Parser, name: str, encoding: str) -> MapContent:
    hold(path.stat().st_size, limits.NEIGHBOUR_FILE_BYTES, name, "bytes", "Give it as an edge list in Parquet.")
    try:
        text = path.read_text(encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError):
        raise InputError(f"{name} is not {encoding} text. Save it as UTF-8, or give --encoding.") from None
    if not text.strip():
        raise InputError(f"{name} is empty.")
    return parser(text, name)


def parse_gal(text: str, name: str) -> MapContent:
    """A header, and then for each area its id, its number of neighbours and their ids."""
    header, _, body = text.lstrip().partition("\n")
    ids, links = _neighbour_lists(body.split(), _areas_in_header(header, name), name)
    return _checked("gal", ids, links, name)


def parse_gwt(text: str, name: str) -> MapContent:
    """A header, and then a line for each link: two ids and a weight or distance, which may be zero."""
    header, _, body = text.lstrip().partition("\n")
    count = _areas_in_header(header, name)
    fields = pl.Series([body]).str.split("\n").explode(empty_as_null=False).str.extract_all(r"\S+")
    fields = fields.filter(fields.list.len() > 0)
    weight = fields.list.get(2, null_on_oob=True).str.replace(",", ".").cast(pl.Float64, strict=False)
    if len(bad := fields.filter((fields.list.len() != 3) | weight.is_null())):
        raise InputError(f"{name} has lines that are not two ids and a weight: {examples(bad.list.join(' '))}.")
    links = pl.DataFrame({"a": fields.list.get(0), "b": fields.list.get(1)})
    ids = pl.concat(links.get_columns()).unique(maintain_order=True)
    if len(ids) > count:
        raise InputError(f"{name} names {len(ids):,} areas, but its header says {count:,}. Correct one or the other.")
    if len(ids) == count:
        return _checked("gwt", ids, links, name)
    return _checked("edges", ids, links, name, f"The file names only {len(ids):,} of its {count:,} areas.")


def parse_inla(text: str, name: str) -> MapContent:
    """The number of nodes, and then for each its number, its count of neighbours and their numbers, from 0 or 1."""
    header, *words = _COMMENT.sub("", text).split() or [""]
    count = _areas_in_header(header, name)
    ids, links = _neighbour_lists(words, count, name)
    check_ids(ids, name)
    from_zero = "0" in ids
    numbered = _numbers(count, 0 if from_zero else 1)
    if len(strays := ids.filter(~ids.is_in(numbered.implode()))):
        raise InputError(f"{name} should number its nodes {numbered[0]} to {numbered[-1]}, but has {examples(strays)}.")
    return _checked("inla", numbered, links, name, *(["The nodes are numbered from 0."] if from_zero else []))


def parse_winbugs(text: str, name: str) -> MapContent:
    """An R list in which `num` counts the neighbours of each area, and `adj` lists them all in turn."""
    text = _COMMENT.sub("", text)
    counts, neighbours = _r_vector(text, "num", name), _r_vector(text, "adj", name)
    limits.hold_areas(len(counts), name)
    if counts.sum() != len(neighbours):
        raise InputError(f"In {name}, num adds up to {counts.sum():,} neighbours but adj lists {len(neighbours):,}.")
    ids = _numbers(len(counts), 1)
    links = pl.DataFrame({"a": ids.gather(np.repeat(np.arange(len(ids)), counts)), "b": neighbours})
    return _checked("winbugs", ids, links.cast(pl.String), name)


def parse_matrix_market(text: str, name: str) -> MapContent:
    """A square matrix, in which each entry other than zero is a link."""
    from scipy.io import mminfo, mmread
    from scipy.sparse import coo_array

    # SciPy's reader crashes the process on a NUL, or if the last line has no end.
    content = text.strip().replace("\0", "?").encode() + b"\n"
    try:
        rows, columns, entries = mminfo(io.BytesIO(content))[:3]
        if rows != columns or rows == 0:
            raise ValueError(f"it has {rows:,} rows and {columns:,} columns")
        limits.hold_areas(rows, name)
        limits.hold_links(entries, name)
        a, b = coo_array(mmread(io.BytesIO(content), spmatrix=False)).nonzero()
    except InputError:
        raise
    except (ValueError, OverflowError, RuntimeError) as error:
        raise InputError(f"{name} is not a square matrix in Matrix Market format: {error}") from None
    ids = _numbers(rows, 1)
    return _checked("matrix market", ids, links_between(ids, a, b), name)


def _count(word: str) -> int | None:
    return int(word) if word.isascii() and word.isdigit() and len(word) < 19 else None


def _numbers(count: int, first: int) -> pl.Series:
    return pl.int_range(first, first + count, eager=True).cast(pl.String)


def _areas_in_header(header: str, name: str) -> int:
    """The header is the count alone, or a flag, the count, a file's name and an id column."""
    words = header.split()
    count = _count(words[1] if len(words) > 1 else header.strip())
    if not count:
        raise InputError(f"{name} should open with its number of areas, not {examples([header])}.")
    limits.hold_areas(count, name)
    return count


def _neighbour_lists(words: list[str], count: int, name: str) -> tuple[pl.Series, pl.DataFrame]:
    """Line ends are not relied on, as writers differ over the empty line of a lone area."""
    starts: list[int] = []
    sizes, at = [], 0
    for _ in range(count):
        if at + 1 >= len(words):
            raise InputError(f"{name} ends after {len(starts):,} of its {count:,} areas. Write the file again.")
        size = _count(words[at + 1])
        if size is None or at + 2 + size > len(words):
            raise InputError(
                f"In {name}, area {examples([words[at]])} is not followed by a count and that many neighbours. "
                "Check the counts, and that no id holds a space."
            )
        starts.append(at)
        sizes.append(size)
        at += 2 + size
    if at < len(words):
        raise InputError(
            f"{name} goes on after the {count:,} areas of its header: {examples(words[at:])}. "
            "Check the counts, and that no id holds a space."
        )
    series = pl.Series(words, dtype=pl.String)
    is_neighbour = np.ones(len(words), bool)
    is_neighbour[starts] = is_neighbour[np.add(starts, 1)] = False
    links = pl.DataFrame({"a": series.gather(np.repeat(starts, sizes)), "b": series.filter(is_neighbour)})
    return series.gather(starts), links


def _r_vector(text: str, key: str, name: str) -> np.ndarray:
    opening = re.search(rf"(?<![\w.]){key}\s*=\s*c\s*\(", text)
    if opening is None or (end := text.find(")", opening.end())) < 0:
        raise InputError(f"{name} has no {key} = c(...), which a WinBUGS adjacency needs.")
    words = pl.Series(text[opening.end() : end].replace(",", " ").split(), dtype=pl.String)
    values = words.str.strip_suffix("L").cast(pl.Float64, strict=False)
    whole = ((values % 1 == 0) & values.is_between(0, limits.AREAS)).fill_null(False)
    if not whole.all():
        raise InputError(f"In {name}, {key} should hold counts or node numbers, not {examples(words.filter(~whole))}.")
    return values.cast(pl.Int64).to_numpy()


def _checked(kind: str, ids: pl.Series, links: pl.DataFrame, name: str, *notes: str) -> MapContent:
    check_ids(ids, name)
    limits.hold_links(links.height, name)
    hold(ids.str.len_chars().to_numpy().max(), ID_CHARACTERS, name, "characters in an id", "Shorten the ids.")
    if len(unknown := links["b"].filter(~links["b"].is_in(ids.implode())).unique(maintain_order=True)):
        raise InputError(
            f"{name} names neighbours that are not among its areas: {examples(unknown)}. Add or remove them."
        )
    return MapContent(kind, ids, links, notes=(*notes, *mending_notes(links)))
