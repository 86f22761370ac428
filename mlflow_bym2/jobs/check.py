"""Read and validate a book and its map, without fitting or logging anything."""

from pathlib import Path
from typing import Any

from pydantic import create_model

from mlflow_bym2.inputs.book import read_book
from mlflow_bym2.schema.base import Source
from mlflow_bym2.schema.book import Checked
from mlflow_bym2.schema.record import RefreshSettings

# The config file of a refresh serves here too, with or without its model's name.
_Settings = create_model("CheckSettings", __base__=RefreshSettings, name=(str, ""))


def check(book: Source = None, *, config: str | Path | None = None, **options: Any) -> Checked:
    """The totals that a refresh with these options would fit, and the results of its suites."""
    read = read_book(_Settings.gather(config, book=book, **options))
    graph = read.graph.summary
    return Checked(
        areas=graph.areas,
        claims=round(read.summary.claims),
        exposure=read.summary.exposure,
        edges=graph.edges,
        components=graph.components,
        totals=read.totals,
        book=read.summary,
        map=graph,
        validation=read.validation,
    )
