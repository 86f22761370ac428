"""The console over HTTP, on a real server."""

from urllib.parse import quote

import pytest
from bs4 import BeautifulSoup

from tests import report_factory as kinds
from tests.evidence_factory import make_evidence


@pytest.fixture
def registry_uri(server):
    return server.url


@pytest.fixture
def name(fresh_name, add_version, release):
    """A model whose version 1 is submitted."""
    release(add_version(name=fresh_name).version, fresh_name, to="submitted")
    return fresh_name


@pytest.fixture
def get(server):
    def page(user, path):
        response = server.request(user, "GET", f"/bym2{path}")
        return response.status_code, BeautifulSoup(response.text, "html.parser")

    return page


@pytest.fixture
def post(server, registry):
    def form(user, name, version, headers=None, **fields):
        fields = {"verb": "approve", "reason": "Read it", "seen": registry.status(name, version).binding.token} | fields
        headers = {"Origin": server.url} if headers is None else headers
        return server.request(
            user, "POST", f"/bym2/models/{quote(name)}/versions/{version}", data=fields, headers=headers
        )

    return form


def test_the_queue_shows_a_version_to_whoever_can_approve_it_and_folds_it_away_for_its_author(name, get):
    def mine(user):
        return [a.text for a in get(user, "/")[1].select("#waiting > div a") if name in a.text]

    assert (mine("validator"), mine("actuary")) == ([f"{name}, version 1"], [])
    assert name in get("actuary", "/")[1].select_one("#waiting details").text


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_a_post_that_is_not_from_the_consoles_own_origin_does_nothing(name, post, registry, headers):
    before = registry.events(name)
    response = post("validator", name, 1, headers)
    assert response.status_code == 403 and registry.events(name) == before


def test_a_user_without_the_role_is_refused_and_told_who_has_it(
    fresh_name, add_version, decide, act_as, post, registry
):
    from mlflow_bym2.jobs.policy import confirm_policy, set_policy

    add_version(name=fresh_name)
    proposed = set_policy(fresh_name, {"validators": ["validator"]}, "Name the validator").proposal
    act_as("owner")
    confirm_policy(fresh_name, proposed.digest, "Agreed")
    decide("actuary", "submit", 1, fresh_name)
    refused = post("owner", fresh_name, 1)
    assert refused.status_code == 403 and "That needs a validator (validator)" in refused.text
    assert registry.status(fresh_name).state == "submitted"
    assert post("validator", fresh_name, 1).ok and registry.status(fresh_name).state == "approved"


def test_a_user_who_may_not_read_a_model_cannot_tell_it_from_one_that_does_not_exist(name, server, get, post, registry):
    assert name not in get("outsider", "/")[1].text
    for path in ("", "/versions/1", "/versions/2", "/versions/1/history?area=ZZ1 1", "/compare?old=1&new=1"):
        (status, page), (_, absent) = get("outsider", f"/models/{name}{path}"), get("outsider", f"/models/absent{path}")
        assert status == 404 and str(page).replace(name, "absent") == str(absent)
        assert server.request(None, "GET", f"/bym2/models/{name}{path}").status_code == 401
    before = registry.events(name)
    assert post("outsider", name, 1).status_code == 404
    assert post("outsider", name, 1, reason="").status_code == 404
    assert registry.events(name) == before


def test_a_form_that_is_filled_in_wrongly_says_how_and_keeps_the_reason(name, post, registry):
    faults = {
        "reason": (" ", "Give a reason"),
        "seen": ("", "Reload"),
        "not_before": ("soon", "soon"),
        "verb": ("x", "verb"),
    }
    for field, (value, said) in faults.items():
        response = post("validator", name, 1, **{field: value})
        page = BeautifulSoup(response.text, "html.parser")
        assert response.status_code == 400 and said in page.select_one("[role=alert]").text
        assert field in ("reason", "verb") or page.select_one("#approve textarea").text == "Read it"
    assert registry.status(name).state == "submitted"


def test_an_address_cannot_make_a_page_claim_a_decision_or_show_what_is_not_there(name, get):
    assert not get("validator", f"/models/{name}/versions/1?recorded=99")[1].select("[role=status]")
    for path in ("/versions/2", "/compare?old=1&new=x", "/compare"):
        assert get("validator", f"/models/{name}{path}")[0] == 404


def test_no_other_page_may_frame_the_console_and_no_cache_may_keep_it(name, server):
    headers = server.request("validator", "GET", f"/bym2/models/{name}/versions/1").headers
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"] and headers["Cache-Control"] == "no-store"


def test_an_area_has_its_factor_in_each_live_table_and_its_claims_in_each_period(
    fresh_name, add_version, release, server
):
    made = [make_evidence(seed=seed, noise=0.03) for seed in (1, 2)]
    release(add_version(made[0], fresh_name).version, fresh_name)
    add_version(made[1], fresh_name)
    found = server.request(
        "owner", "GET", f"/bym2/models/{fresh_name}/versions/2/history", params={"area": "ZZ2 8"}
    ).json()
    factors = [f"{evidence.table.filter(area='ZZ2 8')['relativity'].item():.3f}" for evidence in reversed(made)]
    assert [factor for _, factor in found["history"]] == factors
    cell = made[1].inputs.filter(area="ZZ2 8", period="2025").row(0, named=True)
    assert found["claims"][0] == ["2025", f"{cell['claims']:.0f} against {cell['expected']:.1f}"]


def test_versions_of_different_kinds_stand_side_by_side(fresh_name, add_version, get):
    for make in (kinds.imported, kinds.challenger, kinds.two_parts):
        add_version(make(), fresh_name)
    for old, new in ((1, 2), (2, 3), (3, 1)):
        status, page = get("validator", f"/models/{fresh_name}/compare?old={old}&new={new}")
        assert status == 200 and [th.text for th in page.select("#beside thead th")[1:3]] == [
            f"Version {old}",
            f"Version {new}",
        ]
        assert get("validator", f"/models/{fresh_name}/versions/{new}")[0] == 200


def test_a_league_table_that_is_attached_later_shows_on_the_version(name, registry, get):
    league = kinds.challenger().record.league
    registry.record(name, 1, "compared", "Compared", {"league": league.model_dump(mode="json")})
    shown = get("validator", f"/models/{name}/versions/1")[1].find(id="league").text
    assert "Attached by actuary" in shown and "+0.035 ± 0.010" in shown
