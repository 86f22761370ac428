import json

import pandas as pd
import pytest
from typer.testing import CliRunner

import mlflow_bym2
from mlflow_bym2.cli import app


@pytest.fixture
def check(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    book, edges = (str(data / "scotland_lip" / name) for name in ("areas.csv", "edges_islands.csv"))
    columns = ["--claims", "observed", "--expected", "expected", "--covariate", "aff"]
    return lambda *more, book=book: CliRunner().invoke(app, ["check", book, "--map", edges, *columns, *more])


def test_check_prints_scotlands_published_totals_and_writes_nothing(check, tmp_path):
    result = check("--json")
    shown = json.loads(result.stdout)
    assert result.exit_code == 0
    assert [shown[key] for key in ("areas", "claims", "exposure", "edges", "components")] == [56, 536, 536.2, 126, 4]
    assert shown["book"]["unmapped_areas"] == ["11", "6", "8"]
    assert not list(tmp_path.iterdir())


def test_a_missed_control_total_is_shown_and_exits_with_1(check):
    result = check("--control-total", "observed=530")
    assert result.exit_code == 1
    assert "536 in the book against 530 (+1.13%)" in result.stdout


def test_an_empty_file_exits_with_2_and_one_json_document(check, tmp_path):
    (tmp_path / "empty.csv").touch()
    result = check("--json", book="empty.csv")
    assert result.exit_code == 2
    assert json.loads(result.stdout)["error"] == "the book empty.csv is empty."


def test_python_takes_a_frame_and_the_config_file_of_a_refresh(tmp_path):
    (tmp_path / "edges.csv").write_text("a,b\nA,B\nB,C\n")
    config = '\ufeffname = "motor"\r\nmap = "edges.csv"\r\nClaims = "n"\r\ntarget-accept = 0.9\r\nwindow = 2024\r\n'
    (tmp_path / "motor.toml").write_bytes(config.encode())
    years = pd.PeriodIndex(["2023", "2024", "2024"], freq="Y")
    book = pd.DataFrame({"area": ["A", "A", "B"], "year": years, "exposure": [1, 2, 4], "n": [1, 2, 4]})
    checked = mlflow_bym2.check(book, config=tmp_path / "motor.toml", period="year")
    assert (checked.areas, checked.claims, checked.exposure, checked.book.periods) == (3, 6, 6, ("2024",))
