"""The prose of the committee's paper: what the table is for, how it was made, and what it cannot show."""

from collections.abc import Iterator, Mapping

from mlflow_bym2.errors import counted
from mlflow_bym2.report.blocks import Cell, Points, Section, Text, table
from mlflow_bym2.report.subject import Subject
from mlflow_bym2.report.wording import listed, percent
from mlflow_bym2.schema.league import METHODS

_REVIEWS = (
    (
        "Approval and review of a product",
        "PROD 4.2",
        "Who made, tested and approved this change to the price, on what grounds, and when it is next reviewed.",
        ("gates", "waivers", "sign-offs"),
    ),
    (
        "Fair value",
        "PROD 4.2",
        "Whether differences in price between areas follow differences in claims. It does not cover the level of the "
        "price, expenses, commission or benefits.",
        ("factors", "backtest", "league", "selection"),
    ),
    (
        "Monitoring outcomes under the Consumer Duty",
        "PRIN 2A.9",
        "How far prices move and for how much of the book, and how the table has held up since it went live.",
        ("change", "stability"),
    ),
    (
        "Outcomes for different groups of customers",
        "FG22/5",
        "How factors, changes and claims differ between groups of areas.",
        ("outcomes",),
    ),
    (
        "Indirect discrimination",
        "Equality Act 2010, section 19",
        "Whether higher factors fall on areas with a given profile, and whether claims there bear them out. Whether "
        "that is justified is for the firm to judge.",
        ("outcomes",),
    ),
)


def purpose() -> Section:
    paragraphs = [
        "A territory table gives each area a factor that multiplies the premium. A factor of 1.10 charges a tenth "
        "more than the book's average for a risk that is otherwise the same, and 0.90 a tenth less.",
        "This paper sets out how one version of the table was made, what it was tested against and who decided on "
        "it. It is evidence supporting a review, and reaches no conclusion on the review's behalf.",
    ]
    return Section("purpose", "Purpose", "", list(map(Text, paragraphs)))


def method(subject: Subject) -> Section:
    return Section("method", "Method", "", list(map(Text, _method(subject))))


def _method(subject: Subject) -> Iterator[str]:
    record = subject.record
    kind = record.fitted_kind
    if record.parent:
        yield f"This version applies selection rules to the fit of version {record.parent.version}, which follows."
    if kind == "imported":
        yield "The table was made elsewhere and imported. The registry holds no model or data behind it."
        return
    yield (
        "Each area's claims are compared with the number expected there before geography is allowed for. Most areas "
        "have too few claims to stand on their own experience, so the comparison is smoothed."
    )
    if kind == "challenger":
        yield f"The method of smoothing is: {METHODS.get(record.method, record.method)}. It gives no intervals."
        return
    yield (
        "The model, BYM2, treats an area's risk as partly shared with its neighbours and partly its own. It learns "
        "from the data how much areas differ (sigma) and how much of that is shared (rho). An area with many claims "
        "keeps close to its own experience; one with few, or none, takes its factor from its neighbours."
    )
    covariates = record.settings.covariate if record.settings else ()
    described = f"Areas are also described by {listed(covariates)}." if covariates else "No area covariate is used."
    fitted = "is approximated, not sampled" if kind == "preview" else "is sampled by Markov chain Monte Carlo"
    yield (
        f"The factor covers {listed(part.name for part in record.parts)}. {described} The model {fitted}. Each "
        "indicated factor is the mean of the result, rebased so that the book's total is unchanged, and comes with "
        "a 95% interval."
    )


def limits(subject: Subject) -> Section:
    return Section("limits", "Limits", "", [Points(list(_limits(subject)))])


def _limits(subject: Subject) -> Iterator[str]:
    record, status = subject.record, subject.status
    yield "Factors rest on past claims. They do not foresee a change in an area, or in the business written there."
    if record.parts:
        yield "Intervals assume that the model and the expected claims are right, and so understate all uncertainty."
        yield "Smoothing can blur a real boundary between two neighbouring areas."
        if all(part.measure == "frequency" for part in record.parts):
            yield "The factors reflect how often claims occur, and not what they cost."
    if book := record.book:
        if book.stage_one == "exposure":
            yield "No other rating factor was allowed for, so the mix of business can appear as territory."
        if empty := len(subject.areas) - book.areas_with_exposure:
            yield f"In {counted(empty, 'area')} there is no exposure, so the factor owes nothing to claims there."
        if book.unmapped_exposure:
            yield f"{percent(book.unmapped_exposure, 2)} of exposure is not on the map, and was left out of the fit."
    if subject.assessment.outcomes:
        yield "Outcomes by group describe areas, not the people who live or buy cover in them."
    else:
        yield "No area profile was given, so outcomes by group are unknown."
    if status:
        applied = {gate: result for gate, result in status.gates.items() if result.status != "not_applicable"}
        if attested := [gate.replace("_", " ") for gate, result in applied.items() if result.basis == "attested"]:
            yield f"No second person has reproduced the author's figures for {listed(attested)}."
        if not status.authenticated:
            yield "Names were not authenticated. They are those that people gave to a registry with no server."


def regulation(numbered: Mapping[str, str]) -> Section:
    """`numbered` gives the number and title of each section that has evidence to show."""
    rows = (
        [
            Cell(review, source),
            "; ".join(title for key, title in numbered.items() if key in keys) or Cell("No evidence", tone="caution"),
            shows,
        ]
        for review, source, shows, keys in _REVIEWS
    )
    lead = (
        "Where this paper holds evidence supporting each part of a UK general insurer's Consumer Duty and fair-value "
        "review. Territory is one part of a price, and the firm draws the conclusions."
    )
    return Section("regulation", "Evidence for the review", lead, [table("", ["Part", "Sections", "Bears on"], rows)])
