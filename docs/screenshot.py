"""Photograph the console on the demo's simulated book: python docs/screenshot.py"""

import os
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).absolute().parents[1]))

import mlflow

import mlflow_bym2
from mlflow_bym2.jobs.demo_book import write_demo_book
from tests.fixtures.browser import launch
from tests.fixtures.servers import Server

PICTURE = Path(__file__).absolute().parent / "images" / "console.png"

with tempfile.TemporaryDirectory() as folder, chdir(folder), sync_playwright() as playwright:
    mlflow.set_tracking_uri(database := f"sqlite:///{folder}/mlflow.db")
    os.environ["MLFLOW_TRACKING_USERNAME"] = "actuary"
    mlflow_bym2.demo()
    mlflow_bym2.refresh(**write_demo_book(Path(folder)), name="demo", window="2023:2025", cap=0.1)
    mlflow_bym2.submit("demo", 3, "Yearly refresh, capped at 10%.")
    with Server(database, folder) as server:
        login = {"username": "validator", "password": server.password("validator")}
        page = launch(playwright).new_page(http_credentials=login, viewport={"width": 1366, "height": 900})
        page.goto(f"{server.url}/bym2/models/demo/versions/3", wait_until="networkidle")
        below_map = page.locator("#map").evaluate("map => map.getBoundingClientRect().bottom")
        page.screenshot(path=PICTURE, full_page=True, clip={"x": 0, "y": 0, "width": 1366, "height": below_map + 16})
