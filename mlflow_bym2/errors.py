"""The errors that users see, each with its exit status, and the wording that messages share."""

from collections.abc import Iterable


class Bym2Error(Exception):
    """Base of every error that mlflow-bym2 raises on purpose."""

    exit_status = 2


class InputError(Bym2Error, ValueError):
    """Wrong usage, or input from which no result can be made."""


class UnavailableError(Bym2Error):
    """The registry, the artifact store or the disk failed. The same call may succeed later."""


class RefusedError(Bym2Error):
    """Governance refused the request."""

    exit_status = 1


class IntegrityError(RefusedError):
    """Stored files or records differ from what was hashed."""


def examples(values: Iterable[object], most: int = 5) -> str:
    """Name the first few offending values, and count the rest."""
    listed = list(values)
    shown = ", ".join(repr(value)[:80] for value in listed[:most])
    return shown if len(listed) <= most else f"{shown} and {len(listed) - most:,} more"


def refuse_any(culprits: Iterable[object], fault: str, where: str | None = None) -> None:
    """Raise `fault`, with examples in place of its {}, unless there is no culprit."""
    if distinct := list(dict.fromkeys(culprits)):
        raise InputError((f"In {where}, " if where else "") + fault.format(examples(distinct)))


def noted(what: str, cases: Iterable[object]) -> tuple[str, ...]:
    """A note that lists its cases, or no note if there are none."""
    return (f"{what}: {listed}.",) if (listed := examples(cases)) else ()


def printable(text: str) -> str:
    """What people typed cannot then move a cursor, pass for a line of its own, or break XML."""
    return "".join(character if character.isprintable() else " " for character in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
