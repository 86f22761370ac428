"""The offline report, opened from a file."""

import pytest
from playwright.sync_api import expect

from mlflow_bym2.report.html import render_report
from mlflow_bym2.schema.evidence import Baseline
from tests.evidence_factory import make_evidence
from tests.fixtures.browser import TABLET, overflow, serious_faults, tab_to
from tests.report_factory import MARKUP, with_ids, with_squares

EVIDENCE = with_squares(make_evidence(seed=1, noise=0.05))


@pytest.fixture
def opened(new_page, tmp_path):
    def open_report(evidence=EVIDENCE, **options):
        (path := tmp_path / "report.html").write_text(
            render_report(evidence, None, Baseline(1, make_evidence())), "utf-8"
        )
        page = new_page(**options)
        page.goto(path.as_uri())
        expect(page.locator("canvas")).to_have_attribute("data-zoom", "1.0")
        return page

    return open_report


def find(page, text):
    page.get_by_role("searchbox").fill(text)
    page.keyboard.press("Enter")
    return page.locator("#card")


def test_a_postcode_as_people_type_it_gives_its_sector_with_interval_and_neighbours(opened):
    page = opened()
    # ZZ2 8 is the second square of the second row of fifteen.
    row = EVIDENCE.table.filter(area="ZZ2 8").row(0, named=True)
    for typed in ("ZZ2 8", " zz2  8 ", "ZZ2 8AB", "zz28ab", "ZZ28"):
        find(page, "nowhere")
        expect(find(page, typed).locator("h3")).to_have_text("ZZ2 8")
    card = page.locator("#card")
    expect(card).to_contain_text(f"{row['lower']:.3f} to {row['upper']:.3f}")
    assert [chip[:5] for chip in card.locator(".chip").all_inner_texts()] == ["ZZ1 2", "ZZ2 7", "ZZ2 9", "ZZ4 5"]
    expect(find(page, "zz2")).to_contain_text("9 areas match")
    expect(find(page, "AB1 2CD")).to_contain_text("No area of this table matches")


def test_the_map_is_switched_zoomed_and_picked_by_keyboard_alone(opened):
    page = opened()
    canvas = page.locator("canvas")
    tab_to(page, page.get_by_role("radio", name="Factor", exact=True))
    for meaning in ("Change in the factor from version 1", "95% interval", "Observed over expected"):
        before = canvas.evaluate("canvas => canvas.toDataURL()")
        page.keyboard.press("ArrowRight")
        expect(page.locator(".legend:visible")).to_contain_text(meaning)
        page.wait_for_function(
            "([canvas, before]) => canvas.toDataURL() !== before", arg=[canvas.element_handle(), before]
        )
    tab_to(page, canvas)
    page.keyboard.press("+")
    expect(canvas).to_have_attribute("data-zoom", "1.8")
    page.keyboard.press("Enter")
    expect(page.locator("#card h3")).to_have_text("ZZ13 5")  # The middle square, the 113th.
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page.locator("#card h3")).to_have_text("ZZ13 6")


def test_north_is_up_and_a_click_picks_the_area_under_it(opened):
    page = opened()
    box = page.locator("canvas").bounding_box()
    reach = box["height"] / 1.06 * 7 / 15
    page.locator("canvas").click(position={"x": box["width"] / 2 - reach, "y": box["height"] / 2 + reach})
    expect(page.locator("#card h3")).to_have_text("ZZ1 1")


def test_markup_in_an_area_id_or_a_name_stays_text(opened):
    page = opened(with_ids(make_evidence(name=MARKUP), [MARKUP]))
    expect(page.locator("h1")).to_have_text(MARKUP)
    page.locator("#factors").get_by_role("button", name=MARKUP).click()
    expect(page.locator("#card h3")).to_have_text(MARKUP)
    assert page.locator("#planted, img").count() == 0


def test_the_report_holds_at_tablet_width_and_axe_finds_nothing_serious(opened):
    page = opened(viewport=TABLET)
    find(page, "ZZ2 8")
    page.locator("details").evaluate_all("all => all.forEach(details => { details.open = true; })")
    assert (overflow(page), serious_faults(page)) == (0, [])
