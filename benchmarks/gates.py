"""How often each gate warns or fails, on sound refreshes and on faulty ones: python -m benchmarks.gates DATA

Each case is a simulated book on a real or a square map, refreshed one year after a sound live version. The many cases
use the Laplace fit, so `convergence` and `prior_sensitivity` are counted on fewer cases that use the sampler. DATA is
the folder of public data sets, whose London crimes give real refreshes and a real fault.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, Self
from unittest.mock import patch

import numpy as np
import polars as pl

from mlflow_bym2.evidence.assess import assess
from mlflow_bym2.geography.blocks import spatial_blocks
from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.geography.moran import moran
from mlflow_bym2.governance.gates import GATES, evaluate
from mlflow_bym2.inputs.book import read_book
from mlflow_bym2.inputs.validation import table_suites
from mlflow_bym2.jobs.estimate import Estimator
from mlflow_bym2.models.protocol import Experience
from mlflow_bym2.models.simulate import simulate_effect
from mlflow_bym2.rating.selection import deploy
from mlflow_bym2.schema.evidence import Baseline, Baselines, Evidence
from mlflow_bym2.schema.gates import GatePolicy
from mlflow_bym2.schema.record import Record, RefreshSettings

SAMPLED_ONLY = ("data_quality", "convergence", "prior_sensitivity")
REFRESHES_A_BOOK = 4
Verdict = dict[str, str]


@dataclass(frozen=True)
class Case:
    evidence: Evidence
    live: Evidence | None

    def verdict(self) -> Verdict:
        results = evaluate(self.evidence, GatePolicy(), Baselines(self.live and Baseline(1, self.live)))
        sampled = self.evidence.traces is not None
        return {gate: result.status for gate, result in results.items() if sampled or gate not in SAMPLED_ONLY}


def refreshed(
    rows: pl.DataFrame, graph: AreaGraph, live: Evidence | None, *, sampler: bool = False, **options: Any
) -> Case:
    """What `refresh` would register, without MLflow, and without the folds, which no gate reads."""
    settings = RefreshSettings(name="calibration", book=rows, exposure="exposure", period="year", folds=0, **options)
    book, baselines = read_book(settings, graph, suites=sampler), Baselines(live and Baseline(1, live))
    method = settings.model_copy(update={"preview": not sampler})
    fit = Estimator(book.graph, book.inputs, None, book.summary, method).estimate()
    (part,) = fit.parts
    if not sampler:
        experience = Experience.of(book.graph, book.inputs, None, "claims", book.summary.periods)
        part = part.model_copy(update={"moran": moran(book.graph, *experience.pooled(), seed=settings.seed)})
    known = {"settings": settings, "book": book.summary, "map": book.graph.summary, "parts": (part,)}
    record = Record(kind="bym2", created_at=datetime.now(UTC), author="actuary", **known)
    evidence = Evidence(record, fit.table, effects=fit.effects, traces=fit.traces, **book.frames())
    evidence = deploy(evidence, settings, baselines.live, settings)
    if sampler:
        evidence = evidence.noting(validation=(*book.validation, *table_suites(evidence.table, settings)))
    return Case(assess(evidence, book.graph, baselines, fits=fit.fits), live)


@cache
def real_map(edges: Path) -> AreaGraph:
    pairs = pl.read_csv(edges, infer_schema=False)
    return AreaGraph.from_edges(pl.concat([pairs["a"], pairs["b"]]).unique(), pairs)


@cache
def square_map(side: int) -> AreaGraph:
    ids = np.array([f"{i:05}" for i in range(side**2)]).reshape(side, side)
    edges = pl.DataFrame({"a": np.append(ids[:-1], ids[:, :-1]), "b": np.append(ids[1:], ids[:, 1:])})
    return AreaGraph.from_edges(ids.ravel().tolist(), edges)


@dataclass(frozen=True)
class Simulated:
    """A book whose risk, frequency and exposure all move a little every year."""

    graph: AreaGraph
    rows: pl.DataFrame
    years: int
    seed: int

    @classmethod
    def draw(cls, data: Path, seed: int) -> Self:
        rng = np.random.default_rng([2026, seed])
        graph = real_map(data / "be_mtpl97/edges.csv") if seed % 3 == 0 else square_map(15 if seed % 3 == 1 else 24)
        years, n = (3, 5, 3, 1, 3)[seed % 5], len(graph.ids)
        effect = simulate_effect(graph, rng.uniform(0.12, 0.4), rng.uniform(0.5, 0.95), rng)
        exposure = np.exp(rng.uniform(np.log(2), np.log(30)) + rng.normal(-0.32, 0.8, n)) / 0.08
        frequency, rows = 0.08, []
        for year in range(2015, 2015 + years + REFRESHES_A_BOOK):
            effect = effect + simulate_effect(graph, 0.02, 0.9, rng)
            exposure = exposure * np.exp(rng.normal(0.02, 0.05) + simulate_effect(graph, 0.06, 0.5, rng))
            frequency *= np.exp(rng.normal(0, 0.05))
            claims = rng.poisson(exposure * frequency * np.exp(effect))
            rows.append(pl.DataFrame({"area": graph.ids, "year": year, "exposure": exposure, "claims": claims}))
        return cls(graph, pl.concat(rows), years, seed)

    def window(self, number: int) -> pl.DataFrame:
        return self.rows.filter(pl.col("year").is_between(2015 + number, 2014 + number + self.years))

    def refresh(self, rows: pl.DataFrame, live: Evidence | None, **options: Any) -> Case:
        return refreshed(rows, self.graph, live, seed=self.seed, **options)


NEWEST = pl.col("year") == pl.max("year")
Fault = Callable[[pl.DataFrame, AreaGraph, np.random.Generator], pl.DataFrame]


def shuffled(where: pl.Expr) -> Fault:
    def fault(rows: pl.DataFrame, graph: AreaGraph, rng: np.random.Generator) -> pl.DataFrame:
        other = pl.col("area").replace_strict(graph.ids, graph.ids.gather(rng.permutation(len(graph.ids))))
        return rows.with_columns(pl.when(where).then(other).otherwise("area"))

    return fault


def counted(share: float, times: int) -> Fault:
    """Each claim of the newest year is kept with probability `share`, and then counted `times` over."""

    def fault(rows: pl.DataFrame, _graph: AreaGraph, rng: np.random.Generator) -> pl.DataFrame:
        kept = pl.Series(times * rng.binomial(rows["claims"].to_numpy(), share))
        return rows.with_columns(claims=pl.when(NEWEST).then(kept).otherwise("claims"))

    return fault


def part_of(graph: AreaGraph, parts: int, rng: np.random.Generator, *, scattered: bool = False) -> pl.Expr:
    """One of so many equal parts of the map, cut without regard to the regions that the gates use."""
    block = spatial_blocks(graph, parts, seed=int(rng.integers(1, 2**31)))
    chosen = (rng.permutation(block) if scattered else block) == rng.integers(parts)
    return pl.col("area").is_in(graph.ids.filter(chosen).implode())


def missing(where: pl.Expr) -> Fault:
    return lambda rows, graph, rng: rows.filter(~(where & part_of(graph, 20, rng)))


def in_months(where: pl.Expr, *, scattered: bool) -> Fault:
    return lambda rows, graph, rng: rows.with_columns(
        pl.col("exposure") * pl.when(where & part_of(graph, 10, rng, scattered=scattered)).then(12).otherwise(1)
    )


EVERY = pl.lit(True)
FAULTS: dict[str, tuple[Fault, tuple[str, ...]]] = {
    "Area keys shuffled in every year": (shuffled(EVERY), ("drift", "spatial_signal", "experience")),
    "Area keys shuffled in the newest year": (shuffled(NEWEST), ("experience", "drift")),
    "Newest year counted twice": (counted(1, 2), ("experience",)),
    "Half of the newest year counted twice, half lost": (counted(0.5, 2), ("experience",)),
    "A twentieth of the map missing in the newest year": (missing(NEWEST), ("experience",)),
    "A twentieth of the map missing in every year": (missing(EVERY), ("experience",)),
    "Exposure in months in a tenth of the map, newest year": (in_months(NEWEST, scattered=False), ("experience",)),
    "Exposure in months in a scattered tenth, every year": (in_months(EVERY, scattered=True), ("experience", "drift")),
    "Newest year 70% developed": (counted(0.7, 1), ("experience",)),
}


def sound_cases(data: Path, seeds: Iterable[int], *, sampler: bool = False) -> Iterator[Case]:
    for seed in seeds:
        book = Simulated.draw(data, seed)
        live = book.refresh(book.window(0), None).evidence
        for number in range(1, 2 if sampler else REFRESHES_A_BOOK + 1):
            yield (case := book.refresh(book.window(number), live, sampler=sampler))
            live = case.evidence


def faulty_cases(data: Path, seeds: Iterable[int]) -> Iterator[tuple[str, Case]]:
    for seed in seeds:
        book, rng = Simulated.draw(data, seed), np.random.default_rng(seed)
        live = book.refresh(book.window(0), None).evidence
        for name, (fault, _) in FAULTS.items():
            yield name, book.refresh(fault(book.window(1), book.graph, rng), live)


def stuck_cases(data: Path, seeds: Iterable[int]) -> Iterator[Case]:
    """One chain of real draws stands still for its last quarter. The ladder, which would sample again, is off."""
    from mlflow_bym2.models.sampler import Fit, Sampler

    def sample(*arguments: Any, real: Callable[..., Fit] = Sampler.sample) -> Fit:
        fit = real(*arguments)
        scalars, start = {name: draws.copy() for name, draws in fit.scalars.items()}, 3 * fit.sampling.draws // 4
        for draws in (*scalars.values(), effect := fit.effect[..., :]):
            draws[0, start:] = draws[0, start]
        return replace(fit, scalars=scalars, effect=effect)

    for seed in seeds:
        book = Simulated.draw(data, seed)
        with patch.object(Sampler, "sample", sample):
            case = book.refresh(book.window(0), None, sampler=True, escalate=False)
        yield case


def london_cases(data: Path, crime: str, last_years: Iterable[int]) -> Iterator[tuple[int, Case]]:
    """Rolling windows of three years, each against the one before. The first has nothing live, and is left out."""
    folder, live = data / "london_crime", None
    rows = pl.concat(pl.read_csv(folder / name) for name in ("panel.csv", "panel_2020_faulty.csv"))
    rows = rows.select("year", area="lsoa", exposure="dwellings", claims=crime)
    for last in last_years:
        case = refreshed(rows.filter(pl.col("year").is_between(last - 2, last)), real_map(folder / "edges.csv"), live)
        if live is not None:
            yield last, case
        live = case.evidence


def share(verdicts: list[Verdict], gates: Iterable[str], *statuses: str) -> float:
    return float(np.mean([any(verdict.get(gate) in statuses for gate in gates) for verdict in verdicts]))


def print_sound(columns: dict[str, list[Verdict]]) -> None:
    print("| Gate | " + " | ".join(f"{name} ({len(each)}): warns, fails" for name, each in columns.items()) + " |")
    print("|---|" + "---:|" * len(columns))
    for name, gates in ({f"`{gate}`": [gate] for gate in GATES} | {"Any gate": list(GATES)}).items():
        rates = [
            (share(each, gates, "warn"), share(each, gates, "fail"), gates[0] in each[0]) for each in columns.values()
        ]
        if any(warns or fails for warns, fails, _ in rates):
            print(f"| {name} | " + " | ".join(f"{w:.1%}, {f:.1%}" if run else "" for w, f, run in rates) + " |")


def print_faulty(verdicts: dict[str, list[Verdict]], meant: dict[str, tuple[str, ...]]) -> None:
    print("\n| Fault | Meant for | Caught by it | Blocked | Every gate that spoke |\n|---|---|---:|---:|---|")
    for name, each in verdicts.items():
        spoke = Counter(gate for verdict in each for gate, status in verdict.items() if status in ("warn", "fail"))
        caught, blocked = (
            round(len(each) * x) for x in (share(each, meant[name], "warn", "fail"), share(each, GATES, "fail"))
        )
        listed = ", ".join(f"{gate} {count}" for gate, count in spoke.most_common())
        print(
            f"| {name} | {', '.join(f'`{g}`' for g in meant[name])} | {caught} of {len(each)} | {blocked} | {listed} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--books", type=int, default=75, help="Sound books, each refreshed four times.")
    parser.add_argument("--first-seed", type=int, default=1000)
    given = parser.parse_args()
    data, seeds = given.data, range(given.first_seed, given.first_seed + given.books)
    sound = {
        "Laplace": [case.verdict() for case in sound_cases(data, seeds)],
        "Sampler": [case.verdict() for case in sound_cases(data, seeds[: len(seeds) * 2 // 5], sampler=True)],
    }
    faulty, meant = defaultdict(list), {name: gates for name, (_, gates) in FAULTS.items()}
    for name, case in faulty_cases(data, seeds[: len(seeds) // 5]):
        faulty[name].append(case.verdict())
    faulty[name := "One chain stuck for its last quarter"] = [
        c.verdict() for c in stuck_cases(data, seeds[: len(seeds) // 10])
    ]
    meant |= {name: ("convergence",), "London's real 2020": ("experience",)}
    for crime in "vehicle_thefts", "burglaries":
        for last, case in london_cases(data, crime, range(2013, 2021)):
            (faulty["London's real 2020"] if last == 2020 else sound.setdefault("London", [])).append(case.verdict())
    print_sound(sound)
    print_faulty(faulty, meant)


if __name__ == "__main__":
    main()
