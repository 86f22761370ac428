"""The console and MLflow's own UI in Chromium, on a real server."""

import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.evidence_factory import make_evidence
from tests.fixtures.browser import LAPTOP, TABLET, overflow, serious_faults, tab_to
from tests.report_factory import MARKUP, with_ids, with_squares


@pytest.fixture
def registry_uri(server):
    return server.url


@pytest.fixture
def visit(new_page, server):
    def signed_in(user, path, **options):
        page = new_page(http_credentials={"username": user, "password": server.password(user)}, **options)
        page.goto(server.url + path)
        return page

    return signed_in


def address(name, version):
    return f"/bym2/models/{quote(name)}/versions/{version}"


def by_keyboard(page, action, reason):
    """Make a decision with Tab, Space, Enter and letters only."""
    tab_to(page, page.locator(".actions").get_by_role("button", name=action))
    page.keyboard.press("Enter")
    dialog = page.get_by_role("dialog")
    for box in dialog.get_by_role("checkbox").all():
        tab_to(page, box)
        page.keyboard.press("Space")
    tab_to(page, dialog.locator("textarea"))
    page.keyboard.type(reason)
    tab_to(page, dialog.get_by_role("button", name=action))
    with page.expect_navigation():
        page.keyboard.press("Enter")
    said = page.locator("[role=alert], [role=status]")
    expect(said).to_be_focused()
    return said


def with_unmapped(share, **options):
    evidence = with_squares(make_evidence(**options))
    return evidence.noting(book=evidence.record.book.model_copy(update={"unmapped_exposure": share}))


def test_three_people_review_release_and_roll_back_by_keyboard_and_the_ledger_names_each(
    fresh_name, add_version, release, decide, registry, visit, server
):
    name = fresh_name
    release(add_version(name=name).version, name)
    release(add_version(name=name).version, name, to="submitted")
    for gate in add_version(with_unmapped(0.01, seed=3), name).failing:
        decide("owner", "waive", 3, name, gate=gate)
    start = len(registry.events(name))

    actuary = visit("actuary", address(name, 3))
    expect(by_keyboard(actuary, "Submit", "Yearly refresh")).to_contain_text("submitted by actuary")
    expect(by_keyboard(actuary, "Approve", "Mine")).to_contain_text(
        "Nobody who made, registered or submitted a version"
    )

    validator = visit("validator", "/bym2/")
    validator.get_by_role("link", name=f"{name}, version 2").first.press("Enter")
    expect(validator.locator("h1")).to_have_text(f"{name} version 2")
    by_keyboard(validator, "Reject", "Superseded")
    expect(validator.locator(".verdict > h2")).to_contain_text("Rejected")
    validator.goto(server.url + address(name, 3))
    by_keyboard(validator, "Comment", "Checking the unmapped sectors")
    by_keyboard(validator, "Approve", "Reviewed")
    assert "unmapped_exposure" in registry.status(name, 3).approvals[0].acknowledged

    owner = visit("owner", address(name, 3))
    by_keyboard(owner, "Promote", "Agreed")
    assert registry.live(name) == 3
    by_keyboard(owner, "Roll back", "Quotes look wrong")
    expect(owner.locator("h1")).to_have_text(f"{name} version 1")
    validator.goto(server.url + address(name, 1))
    by_keyboard(validator, "Ratify", "Rightly restored")

    assert registry.live(name) == 1
    expected = [
        ("submitted", 3, "actuary"), ("refused", 3, "actuary"), ("rejected", 2, "validator"),
        ("commented", 3, "validator"), ("approved", 3, "validator"), ("promoted", 3, "owner"),
        ("rolled_back", 1, "owner"), ("ratified", 1, "validator"),
    ]  # fmt: skip
    assert [(e.action, e.version, e.actor) for e in registry.events(name)[start:] if e.authenticated] == expected
    owner.get_by_role("link", name="All versions and timeline").press("Enter")
    expect(owner.locator("#chain")).to_contain_text("The record verifies")
    for row, (action, version, actor) in zip(owner.locator("#timeline tbody tr").all(), expected[::-1], strict=False):
        expect(row).to_contain_text(re.compile(f"{action.replace('_', ' ')}.*Version {version}{actor}", re.IGNORECASE))


def test_an_owner_waives_and_a_validator_revokes_by_keyboard(fresh_name, add_version, decide, registry, visit):
    add_version(with_unmapped(0.03), fresh_name)
    page = visit("owner", address(fresh_name, 1))
    expect(page.locator(".verdict > h2")).to_have_text("Blocked by unmapped exposure")
    by_keyboard(page, "Waive", "New estates")
    expect(page.locator("#gates tbody tr").first).to_contain_text(re.compile("Unmapped exposure.*Waived"))
    decide("actuary", "submit", 1, fresh_name)
    decide("validator", "approve", 1, fresh_name)
    by_keyboard(visit("validator", address(fresh_name, 1)), "Revoke", "Second thoughts")
    assert registry.status(fresh_name).state == "submitted"


def test_a_page_that_has_gone_stale_cannot_approve(fresh_name, add_version, release, registry, visit):
    first, second = add_version(name=fresh_name), add_version(name=fresh_name)
    release(second.version, fresh_name, to="submitted")
    page = visit("validator", address(fresh_name, 2))
    release(first.version, fresh_name)
    expect(by_keyboard(page, "Approve", "Nothing is live")).to_contain_text("has changed since it was shown")
    assert registry.status(fresh_name, 2).approvals == ()
    expect(page.locator("#change")).to_contain_text("against version 1")
    expect(page.locator("#approve textarea")).to_have_value("Nothing is live")


def test_a_form_on_another_origin_is_refused_though_the_browser_is_signed_in(
    fresh_name, add_version, release, registry, visit, server
):
    status = release(add_version(name=fresh_name).version, fresh_name, to="submitted")
    page = visit("validator", "/bym2/")
    fields = {"verb": "approve", "reason": "Elsewhere", "seen": status.binding.token}
    inputs = "".join(f'<input name="{key}" value="{value}">' for key, value in fields.items())
    form = f'<form method="post" action="{server.url}{address(fresh_name, 1)}">{inputs}<button>Send</button></form>'
    # A blank page has an origin of its own.
    page.goto("about:blank")
    page.set_content(form)
    page.get_by_role("button").click()
    expect(page.locator("body")).to_contain_text("did not come from a page of this console")
    assert registry.status(fresh_name).state == "submitted"


def test_every_page_keeps_markup_as_text_fits_a_laptop_and_a_tablet_and_passes_axe(
    fresh_name, add_version, release, decide, visit, server
):
    name = f"{fresh_name} <img src=x onerror=alert(1)> {{{{7*7}}}} #%"
    release(add_version(with_ids(with_unmapped(0), [MARKUP]), name).version, name)
    add_version(with_ids(with_unmapped(0.01, seed=1, noise=0.05), [MARKUP]), name)
    release(2, name, to="submitted")
    decide("owner", "comment", 2, name, reason=MARKUP + "W" * 300)
    model = f"/bym2/models/{quote(name)}"
    page = visit("validator", "/bym2/")
    for path in ("/bym2/", model, f"{model}/compare?old=1&new=2", f"{model}/versions/9", address(name, 2)):
        page.goto(server.url + path)
        expect(page.locator("main")).to_contain_text(name)
        page.locator("details").evaluate_all("all => all.forEach(details => { details.open = true; })")
        assert page.locator("#planted, img").count() == 0
        for size in (TABLET, LAPTOP):
            page.set_viewport_size(size)
            assert overflow(page) == 0, (path, size)
        assert serious_faults(page) == [], path
    expect(page.locator("#activity")).to_contain_text(MARKUP)
    page.get_by_role("searchbox").fill(MARKUP)
    page.keyboard.press("Enter")
    expect(page.locator("#card")).to_contain_text("Version 1, from")
    page.get_by_role("button", name="Approve").click()
    assert serious_faults(page) == []
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Approve")).to_be_focused()
