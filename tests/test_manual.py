"""The manual's examples are run, its links lead somewhere, and its reference is that of the code.

Each page starts from the registry that the tutorial leaves. `sh` and `python` blocks are run, and a block with a
`title` is written to that file. A `console` block needs a server or data of the reader's own, so its commands are only
parsed. The README's two commands are the tutorial's first, and that of `.ci/run`.
"""

import os
import re
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import pytest
import typer

from mlflow_bym2.cli import app

ROOT = Path(__file__).parents[1]
README, TUTORIAL = ROOT / "README.md", ROOT / "docs" / "tutorial.md"
PAGES = [README, *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
LINE = re.compile(r"(?:\$ )?((?:[A-Z_]+=\S+ )*)(?:uv run )?mlflow-bym2 (.*?)(?: > (\S+))?(?: +# exits (\d).*| +#.*)?")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def lines_of(block):
    return re.sub(r"\\\n\s*", "", block).splitlines()


def follow(page, run):
    names = {}
    for language, title, block in BLOCK.findall(page.read_text()):
        if title:
            Path(title).write_text(block)
        elif language == "python":
            exec(block, names)
        for line in lines_of(block) if language == "sh" else ():
            if not (command := LINE.fullmatch(line)):
                subprocess.run(line, shell=True, check=True)
                continue
            variables, arguments, output, status = command.groups()
            with patch.dict(os.environ, dict(pair.split("=") for pair in variables.split())):
                printed = run(*shlex.split(arguments), status=int(status or 0))
            if output:
                Path(output).write_text(printed)


def copy_database(source, target):
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)


def test_the_examples_of_every_page_run(registry, run):
    follow(TUTORIAL, run)
    assert [version.state for version in registry.versions("demo")] == ["live", "rejected"]
    assert [version.state for version in registry.versions("motor")] == ["retired", "draft", "live"]
    copy_database("mlflow.db", "tutorial.db")
    for page in (page for page in PAGES if page not in (README, TUTORIAL)):
        print(page.name)
        follow(page, run)
        copy_database("tutorial.db", "mlflow.db")


@each_page
def test_commands_that_are_not_run_have_valid_options(page):
    blocks = [block for language, _, block in BLOCK.findall(page.read_text()) if language == "console"]
    for found in filter(None, (LINE.fullmatch(line) for block in blocks for line in lines_of(block))):
        command, words = typer.main.get_command(app), shlex.split(found[2])
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert command.make_context("mlflow-bym2", words).args == []


@each_page
def test_each_link_leads_to_a_file_and_a_heading(page):
    def leads_somewhere(file, anchor):
        target = page.parent / file if file else page
        if not anchor or not target.exists():
            return target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
        return anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]

    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
    assert [link for link in links if not leads_somewhere(*link)] == []


def test_the_reference_is_up_to_date():
    written = subprocess.check_output([sys.executable, ROOT / "docs" / "reference.py"], text=True)
    assert written == (ROOT / "docs" / "reference.md").read_text(), "python docs/reference.py > docs/reference.md"
