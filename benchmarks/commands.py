"""Seconds for each command, Python call and page, on a small and a national model: python -m benchmarks.commands DATA

Each command is a fresh process, run once. The small model is on a SQLite file, and the national one behind a server.
A cold command has empty caches of maps and of compiled code, as on its first run on a machine.
Pages are opened in Chromium, and timed until the map has answered a search.
"""

import argparse
import json
import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path
from timeit import repeat
from unittest.mock import patch

from playwright.sync_api import sync_playwright

import mlflow_bym2
from benchmarks.refresh import options_of, release, signed_in
from benchmarks.timing import BYM2, timed
from tests.fixtures.browser import launch
from tests.fixtures.servers import Server

BOOKS = {"600": "A1", "gb_motor": "BN1 1"}
"""With an area of each."""
CACHING = "monitor", "check", "refresh --preview", "compare", "reproduce"
"""With `refresh` and `demo`, the commands that read a map or compile code."""
Figures = Iterator[tuple[str, str]]


def commands(earlier: list[object], later: list[object], area: str, *, served: bool) -> Figures:
    def run(*arguments: object) -> str:
        return f"{timed(*BYM2, *arguments).wall:.1f}"

    def cold(*arguments: object) -> str:
        with tempfile.TemporaryDirectory() as empty:
            caches = dict.fromkeys(("MLFLOW_BYM2_CACHE", "NUMBA_CACHE_DIR"), empty)
            return f"{timed(*BYM2, *arguments, **caches, PYTENSOR_FLAGS=f'base_compiledir={empty}').wall:.1f}"

    first = timed(*BYM2, "refresh", *earlier, "--name", "m", "--json")
    yield "`refresh`", f"{first.wall:.1f} ({cold('refresh', *earlier, '--name', 'cold')})"
    release("m", json.loads(first.output))
    yield "`refresh`, against a live table", run("refresh", *later, "--name", "m")
    selected = timed(*BYM2, "select", "m", "--cap", 0.1, "--bands", 30, "--json")
    yield "`select`", f"{selected.wall:.1f}"
    yield "`show`", run("show", "m")
    for verb, step in zip(("submit", "approve", "promote"), release("m", json.loads(selected.output)), strict=True):
        yield f"`{verb}`", f"{step.wall:.1f}"
    others = {
        "list": [], "diff": ["m", 1, 3], "explain": ["m", area], "export": ["m", "--to", "table.csv"],
        "score": ["m", "table.csv", "--to", "scored.csv", "--prefix", "rated_"], "audit verify": ["m"],
        "audit pack": ["m", "--to", "pack.zip"], "monitor": ["m", earlier[0], "--version", 1], "doctor": [],
    }  # fmt: skip
    others |= {"check": later, "refresh --preview": [*later, "--name", "p"]}
    if not served:
        others |= {"compare": later, "reproduce": ["m", 2], "demo": []}
    for verb, arguments in others.items():
        warm = run(*verb.split(), *arguments)
        yield f"`{verb}`", f"{warm} ({cold(*verb.split(), *arguments)})" if verb in CACHING else warm


def calls(area: str) -> Figures:
    works: dict[str, Callable[[], object]] = {
        "show": lambda: mlflow_bym2.show("m", 2),
        "explain": lambda: mlflow_bym2.explain("m", area),
        "load_model": lambda: mlflow_bym2.load_model("models:/m@production"),
    }
    for name, work in works.items():
        yield f"Python `{name}`, first and second call", ", ".join(f"{s:.2f}" for s in repeat(work, number=1, repeat=2))


def pages(server: Server, area: str) -> Figures:
    addresses = {"Version page": "/versions/3", "Side by side": "/compare?old=1&new=3", "Model page": ""}
    with sync_playwright() as playwright, launch(playwright) as browser:
        for name, address in addresses.items():
            seconds = []
            for _ in range(2):
                login = {"username": "validator", "password": server.password("validator")}
                page, start = browser.new_page(http_credentials=login), time.perf_counter()
                response = page.goto(f"{server.url}/bym2/models/m{address}")
                if address:
                    page.get_by_role("searchbox").fill(area)
                    page.keyboard.press("Enter")
                    page.locator("#card").get_by_text("Neighbours").first.wait_for()
                seconds.append(f"{time.perf_counter() - start:.1f}")
            yield f"{name}, first and second visit", ", ".join(seconds)
            if response and name == "Version page":
                yield "Version page, MB sent", f"{response.request.sizes()['responseBodySize'] / 1e6:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda path: Path(path).absolute())
    data, rows = parser.parse_args().data, defaultdict(lambda: [""] * 2)
    for column, (book, served) in enumerate(zip(BOOKS, (False, True), strict=True)):
        with tempfile.TemporaryDirectory() as folder, chdir(folder), patch.dict(os.environ, signed_in("actuary")):
            options, area = options_of(book, data, Path(folder)), BOOKS[book]
            os.environ["MLFLOW_TRACKING_URI"] = database = f"sqlite:///{folder}/mlflow.db"
            if served:
                with Server(database, folder) as server:
                    os.environ["MLFLOW_TRACKING_URI"] = server.url
                    found = [*commands(*options, area, served=True), *calls(area), *pages(server, area)]
            else:
                found = [*commands(*options, area, served=False), *calls(area)]
        for name, figure in found:
            rows[name][column] = figure
    print("| Seconds (cold) | 600 areas, SQLite | 10,814 areas, server |\n|---|--:|--:|")
    print(f"| `--help`, best of five | {min(timed(*BYM2, '--help').wall for _ in range(5)):.2f} | |")
    for name, figures in rows.items():
        print(f"| {name} | {' | '.join(figures)} |")


if __name__ == "__main__":
    main()
