"""The console's pages. Each reads through `registry()`, which acts as the signed-in user and checks their rights."""

import gzip
from functools import cache, partial
from typing import Any

from flask import Blueprint, Response, jsonify, redirect, request, url_for
from flask.typing import ResponseReturnValue
from jinja2 import ChoiceLoader, Environment, PackageLoader

from mlflow_bym2.console.api import registry
from mlflow_bym2.console.decisions import decision_from, offers, waivable
from mlflow_bym2.console.queue import queue_facts, queue_sections
from mlflow_bym2.console.timeline import area_history, claims_by_period, model_sections
from mlflow_bym2.errors import Bym2Error, InputError, RefusedError
from mlflow_bym2.registry.interface import NotFoundError
from mlflow_bym2.registry.names import CONSOLE
from mlflow_bym2.registry.wire import ERRORS, kind_of
from mlflow_bym2.report import html
from mlflow_bym2.report.blocks import Section, Verdict
from mlflow_bym2.report.maps import map_data
from mlflow_bym2.report.sections.comparison import comparison
from mlflow_bym2.report.sections.history import chain_verdict, events_table
from mlflow_bym2.report.subject import Subject
from mlflow_bym2.report.wording import instant, titled
from mlflow_bym2.schema.evidence import Baseline
from mlflow_bym2.schema.ledger import MAX_TEXT

blueprint = Blueprint("bym2_pages", __name__, url_prefix=CONSOLE)

_VERSION = "/models/<name>/versions/<int(min=1, max=2147483647):number>"
_EVENTS_A_PAGE = 100
_HEADLINES = {404: "Not found", 400: "Not understood", 409: "The stored files do not verify", 403: "Refused"}


@blueprint.before_request
def _refuse_other_origins() -> None:
    """A browser sends its saved login with a form from any site, so a decision must come from one of our pages."""
    if request.method != "POST":
        return
    # Browsers send Sec-Fetch-Site to HTTPS and localhost only, but it holds behind a proxy that rewrites Host.
    site = request.headers.get("Sec-Fetch-Site")
    if not (site == "same-origin" if site else request.headers.get("Origin", "").partition("://")[2] == request.host):
        raise RefusedError("The request did not come from a page of this console, so nothing was done.")


@blueprint.get("/")
def queue() -> str:
    found = registry().queue()
    return _render("queue.html", facts=queue_facts(found), sections=queue_sections(found))


@blueprint.get("/models/<name>")
def model(name: str) -> str:
    versions, events = registry().versions(name)[::-1], registry().events(name)
    end = max(request.args.get("before", len(events) + 1, type=int) - 1, 0)
    shown = events[:end][-_EVENTS_A_PAGE:]
    more = shown and shown[0] is not events[0]
    return _render(
        "model.html",
        name=name,
        chain=chain_verdict(registry().verify(name, files=False)),
        sections=model_sections(registry().policy_status(name), versions, events, shown),
        numbers=[summary.version for summary in versions],
        earlier=url_for(".model", name=name, before=shown[0].seq, _anchor="timeline") if more else "",
    )


@blueprint.get(_VERSION)
def version(name: str, number: int) -> str:
    return _review(name, number)


@blueprint.post(_VERSION)
def decide(name: str, number: int) -> ResponseReturnValue:
    try:
        registry().decide(name, decision_from(request.form, number))
    except (RefusedError, InputError) as error:
        status, verdict = _problem(error)
        return _review(name, number, verdict), status
    event = registry().events(name, actor=registry().actor.name, last=1)[0]
    return redirect(url_for(".version", name=name, number=event.version or number, recorded=event.seq), 303)


@blueprint.get("/models/<name>/compare")
def compare(name: str) -> str:
    old, new = (request.args.get(key, 0, type=int) for key in ("old", "new"))
    if not {old, new} <= {summary.version for summary in registry().versions(name)}:
        raise NotFoundError("Choose two versions of the model to compare.")
    before = Subject(registry().evidence(name, old), registry().status(name, old))
    after = Subject(registry().evidence(name, new), registry().status(name, new), Baseline(old, before.evidence))
    sections = comparison(before, after, (f"Version {old}", f"Version {new}"))
    shown = {"sections": sections, "map_data": map_data(after), "history_url": _history_url(name, new)}
    return _render("compare.html", name=name, old=old, new=new, **shown)


@blueprint.get(f"{_VERSION}/history")
def history(name: str, number: int) -> Response:
    area = request.args.get("area", "")
    claims = claims_by_period(registry().evidence(name, number), area)
    return jsonify(history=area_history(registry(), name, number, area), claims=claims)


def _history_url(name: str, number: int) -> str:
    return url_for(".history", name=name, number=number)


def _review(name: str, number: int, refusal: Verdict | None = None) -> str:
    status, events = registry().status(name, number), registry().events(name, version=number)
    page = html.version_page(Subject.registered(status, partial(registry().evidence, name), events))
    lead = f"The last {_EVENTS_A_PAGE}; the timeline has the rest." if len(events) > _EVENTS_A_PAGE else "Newest first."
    activity = Section("activity", "Activity", lead, [events_table(events[::-1][:_EVENTS_A_PAGE], of_one_version=True)])
    page["sections"].insert(-1, activity)
    # The confirmation is read from the ledger, so that no address can make the page claim what did not happen.
    done = next((event for event in events if event.seq == request.args.get("recorded", type=int)), None)
    return _render(
        "review.html",
        **page | {"history_url": _history_url(name, number)},
        refusal=refusal,
        recorded=done and f"Recorded: {titled(done.action).lower()} by {done.actor} on {instant(done.at)}.",
        typed=request.form,
        offers=offers(status),
        waivable=waivable(status),
        longest=MAX_TEXT,
    )


def _problem(error: Bym2Error) -> tuple[int, Verdict]:
    status = ERRORS[kind_of(error)]
    headline = _HEADLINES.get(status, "The registry is not available")
    return status, Verdict("bad", headline, str(error))


@blueprint.errorhandler(Bym2Error)
def _explain(error: Bym2Error) -> ResponseReturnValue:
    status, verdict = _problem(error)
    return _render("problem.html", verdict=verdict), status


@blueprint.after_request
def _finish(response: Response) -> Response:
    # No other page may frame a button that approves, and no cache may show a verdict again.
    response.headers.update({"Content-Security-Policy": "frame-ancestors 'none'", "Cache-Control": "no-store"})
    response.vary.add("Accept-Encoding")
    if request.accept_encodings["gzip"]:
        response.set_data(gzip.compress(response.get_data(), compresslevel=1))
        response.content_encoding = "gzip"
    return response


def _render(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context, actor=registry().actor.name, url_for=url_for)


@cache
def _environment() -> Environment:
    return html.environment().overlay(loader=ChoiceLoader([PackageLoader("mlflow_bym2.console"), html.TEMPLATES]))
