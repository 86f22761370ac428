"""Long work announces its stages here. The CLI draws them, and a refresh records how long each took."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar

Advance = Callable[[float], None]
"""Reports the share of a stage that is done, from 0 to 1."""

Watcher = Callable[[str, str], AbstractContextManager[Advance | None]]
"""Entered for the length of each stage, with its name and its description."""

_watchers: ContextVar[tuple[Watcher, ...]] = ContextVar("watchers", default=())


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    token = _watchers.set((*_watchers.get(), watcher))
    try:
        yield
    finally:
        _watchers.reset(token)


@contextmanager
def stage(name: str, description: str) -> Iterator[Advance]:
    with ExitStack() as stack:
        listeners = [stack.enter_context(watcher(name, description)) for watcher in _watchers.get()]

        def advance(share: float) -> None:
            for listener in filter(None, listeners):
                listener(share)

        yield advance


@contextmanager
def stopwatch() -> Iterator[dict[str, float]]:
    """Yield the wall seconds spent in each stage, filled in as the stages end."""
    seconds: dict[str, float] = {}

    @contextmanager
    def clock(name: str, _description: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        seconds[name] = round(seconds.get(name, 0.0) + time.perf_counter() - start, 3)

    with watching(clock):
        yield seconds
