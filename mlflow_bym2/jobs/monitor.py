"""Set new claims against the live table, and record what was found."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from mlflow_bym2.errors import InputError, examples
from mlflow_bym2.evidence.monitoring import Watch, alerts, mix
from mlflow_bym2.evidence.regions import regions_of
from mlflow_bym2.files import replacing
from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.geography.moran import moran
from mlflow_bym2.governance.gates import history
from mlflow_bym2.inputs.book import Book, read_book
from mlflow_bym2.models.protocol import by_period_and_area
from mlflow_bym2.progress import stage
from mlflow_bym2.rating.table import latest_periods
from mlflow_bym2.registry.client import connect
from mlflow_bym2.schema.base import Source
from mlflow_bym2.schema.book import BookSettings
from mlflow_bym2.schema.drift import InputDrift
from mlflow_bym2.schema.evidence import Evidence
from mlflow_bym2.schema.monitoring import Monitored, MonitorSettings, PerilExperience
from mlflow_bym2.tables.reader import read_table

_INHERITED = {"area", "claims", "exposure", "expected", "period", "period_length", "factor", "categorical"}


def monitor(
    name: str, book: Source, *, version: int | None = None, config: str | Path | None = None, **options: Any
) -> Monitored:
    """Test the live version, or another, on the claims that came after it. The result joins the model's ledger."""
    settings, registry = MonitorSettings.gather(config, **options), connect()
    if (version := version or registry.live(name)) is None:
        raise InputError(f"No version of {name!r} is live. Promote one, or name one with --version.")
    table = registry.evidence(name, version)
    new = read_book(_book_settings(book, table, settings), _graph(table), table.successors, suites=False)
    periods, notes = _new_periods(new, table, asked=settings.window is not None)
    with stage("monitor", "Comparing the claims with the table"):
        perils = tuple(_peril(new, periods, peril, table, settings.tolerance) for peril in new.summary.perils)
        drifts = _mix(new, periods, table, settings.page)
    unrated = _unrated(new, periods, table)
    found = [alert for peril in perils for alert in alerts(peril)]
    if drifted := [drift.column for drift in drifts if drift.drifted]:
        found.append(f"The mix of exposure has drifted in {examples(drifted)}.")
    if unrated > registry.policy(name).gates.unmapped_exposure.fail:
        found.append(
            f"{unrated:.1%} of exposure is in areas that the table lacks: {examples(new.summary.unmapped_areas)}."
        )
    if len(table.record.parts) > 1:
        notes += ("Claim counts are set against each peril's own frequency factor. Cost is not monitored.",)
    result = Monitored(
        name=name, version=version, periods=periods, unrated_exposure=unrated, perils=perils, mix=drifts,
        alerts=tuple(found), notes=notes,
    )  # fmt: skip
    span = periods[0] if len(periods) == 1 else f"{periods[0]} to {periods[-1]}"
    reason = f"{'New claims' if span == 'all' else f'Claims of {span}'}: {' '.join(found) or 'no alert.'}"
    registry.record(name, version, "monitored", reason, _for_ledger(result))
    return result


def _book_settings(book: Source, table: Evidence, settings: MonitorSettings) -> BookSettings:
    fitted = table.record.settings
    options = fitted.model_dump(include=_INHERITED) if fitted else {}
    given = settings.model_dump(exclude={"tolerance", "page"}, exclude_defaults=True)
    if settings.expected:
        options |= {"factor": (), "categorical": ()}
    elif fitted and fitted.expected and settings.claims and set(settings.claims) < set(fitted.claims):
        options["expected"] = [fitted.expected[fitted.claims.index(peril)] for peril in settings.claims]
    # An extract of one period often has no column for it.
    named = [(options | given).get("area", "area")]
    if options.get("period") and not read_table(book, settings, expecting=named).find(options["period"]):
        options |= {"period": None, "period_length": None}
    return BookSettings.gather(book=book, **options | given)


def _graph(table: Evidence) -> AreaGraph:
    """An imported table has no map, so its areas have no neighbours."""
    if table.areas is None or table.edges is None:
        return AreaGraph.from_edges(table.table["area"], pl.DataFrame(schema={"a": pl.String, "b": pl.String}))
    return AreaGraph.from_frames(table.areas, table.edges, None, table.record.map)


def _new_periods(new: Book, table: Evidence, *, asked: bool) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The periods to use, and a note if the table may have been fitted to them."""
    periods = new.summary.periods
    if table.inputs is None:
        return periods, ("The table was imported, so nothing shows that these claims are new to it.",)
    current, fitted = replace(table, inputs=new.inputs).noting(book=new.summary), history.periods_of(table)
    unseen = history.unseen_periods(current, table)
    if asked:
        seen = [period for period in periods if period not in unseen]
        return periods, (f"The table may have been fitted to {examples(seen)}, which flatters it.",) if seen else ()
    if later := tuple(period for period in unseen if history.is_later(period, fitted[-1])):
        return later, ()
    if "all" in (*periods, *fitted) and not history.repeated_periods(current, table):
        return periods, ("Without periods, nothing shows that all of these claims are new to the table.",)
    raise InputError(
        f"The book has no claims from after those that the table was fitted to ({examples(fitted[-1:])}). "
        "Give a newer extract, or name the periods to use with --window."
    )


def _peril(new: Book, periods: tuple[str, ...], peril: str, table: Evidence, tolerance: float) -> PerilExperience:
    graph, fitted = new.graph, _fitted_peril(new, table, peril)
    factors = history.frequency_factors(table, table, fitted) if fitted else table.table["relativity"]
    if factors is None:
        raise InputError(f"The table has no factor for {peril!r} alone, so its claims cannot be monitored.")
    rated = graph.in_order(table.table.select("area", "band", factor=factors))
    factor = rated["factor"].fill_null(0.0).to_numpy()
    cells = by_period_and_area(graph, new.inputs, peril, periods, "claims", "expected", "exposure")
    claims, expected, exposure = cells.sum(axis=1) * (factor > 0)
    if not claims.any():
        raise InputError(f"The book has no claim of {peril!r} in the table's areas in {examples(periods)}.")
    level, level_from, fitted_claims = None, None, None
    if fitted and table.inputs is not None:
        past = by_period_and_area(graph, table.inputs, fitted, history.periods_of(table), "claims", "exposure")
        fitted_claims, level_from = past[0].sum(), "last_period"
        last = past[:, -len(latest_periods(table.inputs)) :].sum(axis=1)
        level = last[0].sum() / (last[1] @ factor) * (exposure @ factor)
    if new.given_expected:
        unscaled = np.array([new.given_expected[period, peril] for period in periods]) / cells[1].sum(axis=1).clip(
            1e-300
        )
        level, level_from = unscaled @ cells[1] @ factor, "expected"
    watch = Watch(graph, claims, expected, factor, fitted_claims, tolerance)
    areas = table.areas
    regions = graph.in_order(areas)["region"] if areas is not None and "region" in areas else regions_of(graph)
    return PerilExperience(
        peril=peril,
        overall=watch.overall(level) if level else None,
        level_from=level_from if level else None,
        bands=watch.by(rated["band"] if 0 < rated["band"].drop_nulls().n_unique() <= 100 else watch.deciles()),
        regions=watch.by(regions),
        clusters=watch.clusters(),
        moran=moran(graph, claims, watch.predicted, seed=0),
    )


def _fitted_peril(new: Book, table: Evidence, peril: str) -> str | None:
    """The table's name for this peril: the same, or the one in the same place. None for an imported table."""
    given, fitted = new.summary.perils, table.record.book.perils if table.record.book else ()
    if peril in fitted or not fitted:
        return peril if fitted else None
    if len(given) != len(fitted):
        raise InputError(
            f"The table's perils are {examples(fitted)}. Name some of those with --claims, or one for each."
        )
    return fitted[given.index(peril)]


def _mix(new: Book, periods: tuple[str, ...], table: Evidence, page: Path | None) -> tuple[InputDrift, ...]:
    """Where the exposure lies: by factor, by stage 1 frequency and by each covariate."""
    if table.inputs is None:
        if page:
            raise InputError("An imported table has no exposure to compare the mix with. Drop --page.")
        return ()
    from mlflow_bym2.evidence.drift import input_drift

    def mix_of(inputs: pl.DataFrame, chosen: tuple[str, ...], peril: str) -> pl.DataFrame:
        areas = (
            inputs.filter(pl.col("period").is_in(chosen), peril=peril)
            .group_by("area")
            .agg(pl.sum("exposure", "expected"))
        )
        areas = areas.join(table.table.select("area", factor="relativity"), on="area")
        if table.covariates is not None:
            areas = areas.join(table.covariates.select("area", pl.exclude("area").name.prefix("covariate ")), on="area")
        frequency = pl.col("expected") / pl.col("exposure") / (pl.sum("expected") / pl.sum("exposure")).clip(1e-300)
        areas = (
            areas.with_columns(frequency.alias("stage 1 frequency")) if new.summary.stage_one != "exposure" else areas
        )
        return mix(areas.drop("area", "expected"))

    peril = new.summary.perils[0]
    before = mix_of(table.inputs, latest_periods(table.inputs), _fitted_peril(new, table, peril) or peril)
    drifts, html = input_drift(mix_of(new.inputs, periods, peril), before)
    if page:
        with replacing(page) as draft:
            draft.write_text(html, encoding="utf-8")
    return drifts


def _unrated(new: Book, periods: tuple[str, ...], table: Evidence) -> float:
    peril = new.summary.perils[0]
    rated = new.inputs.filter(pl.col("period").is_in(periods), peril=peril).join(table.table, on="area", how="semi")
    whole = sum(total.exposure for total in new.totals if total.peril == peril and total.period in periods)
    return round(1 - float(rated["exposure"].sum()) / whole, 9) + 0.0


def _for_ledger(result: Monitored) -> dict[str, Any]:
    """Of the regions and clusters, only the first few that raised an alert."""
    perils = [
        peril.model_copy(
            update={key: tuple(g for g in getattr(peril, key) if g.alert)[:10] for key in ("regions", "clusters")}
        )
        for peril in result.perils
    ]
    return result.model_copy(update={"perils": tuple(perils)}).model_dump(mode="json", exclude={"name", "version"})
