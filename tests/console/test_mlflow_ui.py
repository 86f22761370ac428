"""MLflow's own UI, in Chromium."""

import re

import mlflow
import pytest
from playwright.sync_api import expect

import mlflow_bym2 as bym2


@pytest.fixture
def registry_uri(server):
    return server.url


def test_it_shows_the_report_links_to_the_console_and_shows_why_an_alias_is_refused(
    registry, server, small_book, fresh_name, new_page
):
    status = bym2.refresh(**small_book, name=fresh_name)
    page = new_page(watched=False, http_credentials={"username": "admin", "password": server.password("admin")})
    experiment = mlflow.get_run(status.run_id).info.experiment_id
    page.goto(f"{server.url}/#/experiments/{experiment}/runs/{status.run_id}/artifacts/report.html")
    report = page.frame_locator("iframe")
    expect(report.locator("h1")).to_have_text(f"{fresh_name} version 1")
    report.get_by_role("searchbox").fill("zz1 9aa")
    report.get_by_role("searchbox").press("Enter")
    expect(report.locator("#card")).to_contain_text("ZZ1 9")

    page.goto(f"{server.url}/#/models/{fresh_name}/versions/1")
    link = page.get_by_role("link", name="Review this version in the console")
    expect(link).to_have_attribute("href", re.compile(f"/bym2/models/{fresh_name}/versions/1$"))
    page.get_by_role("button", name=re.compile("^Add( aliases)?$")).first.click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("combobox").fill("production")
    page.keyboard.press("Enter")
    dialog.get_by_role("heading").first.click()
    dialog.get_by_role("button", name="Save aliases").click()
    expect(dialog).to_contain_text("It is a draft, not approved")
    assert (registry.live(fresh_name), registry.events(fresh_name)[-1].action) == (None, "refused")
