"""Pages that need nothing beyond themselves. The console's templates extend these."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from pydantic_core import to_json

from mlflow_bym2 import __version__
from mlflow_bym2.report.maps import map_data
from mlflow_bym2.report.sections import sections_of
from mlflow_bym2.report.sections.summary import summary_of
from mlflow_bym2.report.subject import Subject
from mlflow_bym2.report.wording import spoken, titled
from mlflow_bym2.schema.evidence import Baseline, Evidence
from mlflow_bym2.schema.status import VersionStatus

TEMPLATES = PackageLoader("mlflow_bym2.report")


def render_report(evidence: Evidence, status: VersionStatus | None, live: Baseline | None = None) -> str:
    """One offline HTML file. Without `live`, change is measured from the factors that were live at the refresh."""
    return environment().get_template("version.html").render(version_page(Subject(evidence, status, live)))


def version_page(subject: Subject) -> dict[str, Any]:
    """What `version.html` shows."""
    shown = {"summary": summary_of(subject), "sections": sections_of(subject), "map_data": map_data(subject)}
    return shown | {"subject": subject, "history_url": ""}


@cache
def environment() -> Environment:
    jinja = Environment(loader=TEMPLATES, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    jinja.policies.update({"json.dumps_function": lambda value: to_json(value).decode(), "json.dumps_kwargs": {}})
    jinja.filters.update(titled=titled, spoken=spoken)
    style, script = _asset("style.css"), _asset("map.js") + _asset("search.js")
    # Only our own style and script may run, so that markup in a name would be inert even if it were not escaped.
    policy = (
        f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'; "
        "img-src data:; connect-src 'self'; form-action 'self'; base-uri 'none'"
    )
    jinja.globals.update(style=Markup(style), script=Markup(script), content_policy=policy, release=__version__)
    return jinja


def _asset(name: str) -> str:
    return (files("mlflow_bym2.report") / "templates" / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
