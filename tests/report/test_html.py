import json
import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from bs4 import BeautifulSoup

from mlflow_bym2.report.html import render_report
from mlflow_bym2.report.layers import DIVERGING, SEQUENTIAL
from mlflow_bym2.schema.evidence import Baseline
from tests import report_factory as kinds
from tests.evidence_factory import make_evidence


def page_of(evidence, status=None, live=None):
    return BeautifulSoup(render_report(evidence, status, live), "html.parser")


def map_of(page):
    return json.loads(page.find(id="map-data").string)


def facts_of(page):
    return {fact.dt.text: fact.b.text for fact in page.select(".facts > div")}


def rows_of(page, section):
    return [
        [cell.get_text(" ", strip=True) for cell in row(["th", "td"])] for row in page.select(f"#{section} tbody tr")
    ]


@pytest.mark.parametrize(
    ("make", "shown", "absent"),
    [
        (make_evidence, {"backtest", "model", "convergence", "data"}, {"league", "change"}),
        (kinds.two_parts, {"model", "convergence"}, set()),
        (kinds.challenger, {"league", "data"}, {"model", "convergence"}),
        (kinds.preview, {"model"}, {"convergence", "backtest"}),
        (kinds.imported, {"map", "factors"}, {"model", "data", "backtest"}),
    ],
)
def test_each_kind_of_version_shows_the_evidence_that_it_has(make, shown, absent):
    page = page_of(make())
    sections = {section["id"] for section in page("section")}
    assert shown <= sections and not absent & sections
    assert not re.search(r"\b(nan|inf|null)\b|\bNone\b.*%", page.main.text)
    assert [link["href"] for link in page.select("nav a")] == [f"#{section['id']}" for section in page("section")]


@pytest.mark.parametrize(
    ("place", "kind"), [(kinds.with_squares, "outlines"), (lambda e: e, "dots"), (kinds.without_coordinates, "tiles")]
)
def test_every_area_is_drawn_whatever_is_known_of_its_place(place, kind):
    drawn = map_of(page_of(place(make_evidence())))
    assert drawn["kind"] == kind
    assert sorted(ring[0] for ring in drawn["rings"]) == list(range(225))


def test_the_colour_of_each_area_is_the_one_that_the_legend_gives_its_factor():
    evidence = make_evidence()
    layer = map_of(page_of(evidence))["layers"][0]
    edges = [0, *map(float, layer["breaks"]), np.inf]
    for digit, factor in zip(layer["classes"], evidence.table["relativity"], strict=True):
        assert edges[int(digit)] < factor <= edges[int(digit) + 1]


def test_each_part_has_its_own_layer():
    names = [layer["name"] for layer in map_of(page_of(kinds.two_parts()))["layers"]]
    assert names == ["Factor", "Uncertainty", "Raw O/E", "Claims frequency", "Claims severity"]


def test_change_is_measured_from_the_live_table_by_key():
    live = make_evidence()
    raised = pl.when(pl.col("area").str.starts_with("ZZ1 ")).then(1.2).otherwise(1.0)
    new = replace(live, table=live.table.with_columns(pl.col("relativity", "indicated") * raised))
    page = page_of(new, live=Baseline(4, replace(live, table=live.table.reverse())))
    exposure = live.table.select(pl.col("exposure").filter(raised > 1).sum() / pl.sum("exposure")).item()
    assert facts_of(page)["Moves by over 10%"] == f"{exposure:.1%}"
    assert facts_of(page)["Largest rise"] == "+20.0%"
    assert {row[0] for row in rows_of(page, "change") if "+20.0%" in row} == {f"ZZ1 {k}" for k in range(1, 10)}


def test_the_league_table_gives_each_method_against_bym2():
    rows = rows_of(page_of(kinds.challenger()), "league")
    assert [row[:3] for row in rows[:2]] == [["BYM2", "1.100", ""], ["GAM", "1.135", "+0.035 ± 0.010"]]


def test_the_verdict_comes_first_and_a_failed_gate_is_explained_beside_its_threshold(add_version):
    evidence = make_evidence()
    evidence = evidence.noting(book=evidence.record.book.model_copy(update={"unmapped_exposure": 0.035}))
    page = page_of(evidence, add_version(evidence))
    assert page.section["id"] == "verdict" and page.section.h2.text == "Blocked by unmapped exposure"
    assert "Still needed: A waiver" in page.section.text
    gate, result, value, threshold, _ = rows_of(page, "gates")[0]
    assert gate.startswith("Unmapped exposure Nearly all") and result.startswith("Fail")
    assert (value, threshold) == ("0.035", "0.02")


def test_the_report_refers_to_nothing_outside_itself():
    page = page_of(make_evidence())
    assert not page.select("[src]")
    assert all(tag["href"].startswith(("#", "data:")) for tag in page.select("[href]"))
    assert page.select_one("meta[http-equiv]")["content"].startswith("default-src 'none'")


def lightness(colour, matrix):
    """CIE L* as seen through a deficiency, which acts on linear RGB."""
    srgb = np.array([int(colour[k : k + 2], 16) for k in (1, 3, 5)]) / 255
    seen = np.clip(
        np.reshape(matrix, (3, 3)) @ np.where(srgb > 0.04045, ((srgb + 0.055) / 1.055) ** 2.4, srgb / 12.92), 0, 1
    )
    return 116 * np.cbrt(seen @ (0.2126, 0.7152, 0.0722)) - 16, seen[2] - (seen[0] + seen[1]) / 2


# Machado, Oliveira and Fernandes (2009), at full severity.
@pytest.mark.parametrize(
    "matrix",
    [
        (0.152286, 1.052583, -0.204868, 0.114503, 0.786281, 0.099216, -0.003882, -0.048116, 1.051998),
        (0.367322, 0.860646, -0.227968, 0.280085, 0.672501, 0.047413, -0.011820, 0.042940, 0.968881),
    ],
    ids=["protanopia", "deuteranopia"],
)
def test_the_map_keeps_its_order_and_its_two_sides_for_a_colour_blind_reader(matrix):
    light, blue = np.array([lightness(colour, matrix) for colour in DIVERGING]).T
    assert (np.diff(light[:5]) > 5).all() and (np.diff(light[4:]) < -5).all()
    assert (blue[:4] > 0).all() and (blue[5:] < 0).all()
    assert (np.diff([lightness(colour, matrix)[0] for colour in SEQUENTIAL]) < -5).all()
