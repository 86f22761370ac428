"""Stage 1: GLMs of claim frequency and of mean cost on the policy's rating factors and the period, without geography.

Both have a log link and a Poisson variance, which for cost also admits claims that were settled at nil.

A factor that holds text is categorical. One that holds numbers is a broken line through knots at quantiles of its
exposure, flat beyond the outer ones, so that it can bend as age does and an outlier cannot run away.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse as sp
import tabmat
from glum import GeneralizedLinearRegressor

from mlflow_bym2.errors import InputError, examples
from mlflow_bym2.inputs.rows import BookRows, capped_cost, of_peril
from mlflow_bym2.inputs.tally import Tally, summed
from mlflow_bym2.tables import limits, numbers
from mlflow_bym2.tables.cells import ROW

MOST_CELLS = 2_000_000
_LEVELS = 2_000
_KNOT_SHARES = (0.001, 0.02, 0.08, 0.2, 0.35, 0.5, 0.65, 0.8, 0.92, 0.98, 0.999)
_PRIOR_SD = 1.0
"""Of each coefficient. It keeps a level with no claims from expecting none, and is nothing beside real data."""
_WORTH_OF_A_COST = 0.2
"""A claim's cost says about this much of its mean, beside what a claim says of a frequency: costs vary widely."""


@dataclass(frozen=True)
class Term:
    """One factor. Each spelling lies between the coefficients `below` and `below + 1`, `part` of the way up."""

    column: str
    spellings: pl.Series
    below: np.ndarray
    part: np.ndarray
    size: int

    def at(self, cells: pl.DataFrame) -> np.ndarray:
        positions = pl.int_range(len(self.spellings), eager=True)
        return cells[self.column].cast(pl.String).replace_strict(self.spellings, positions).to_numpy()

    def basis(self) -> sp.csr_array:
        """A row for each spelling."""
        rows, above = np.arange(len(self.below)), np.minimum(self.below + 1, self.size - 1)
        entries = np.r_[1 - self.part, self.part], (np.r_[rows, rows], np.r_[self.below, above])
        basis = sp.csr_array(entries, shape=(len(rows), self.size))
        basis.eliminate_zeros()
        return basis


@dataclass(frozen=True)
class Glm:
    terms: tuple[Term, ...]
    outputs: tuple[str, ...]
    """`expected:0` and so on, then any `severity:0`."""
    effects: tuple[np.ndarray, ...]
    """For each term, the log relativity of each spelling, as (spellings, outputs)."""
    notes: tuple[str, ...]

    def with_expected(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Expected claims and severity, each up to a constant in each period, which is set from its totals."""
        batch = _blanks_named(batch)
        log_rate = sum(effect[term.at(batch)] for term, effect in zip(self.terms, self.effects, strict=True))
        rates = batch.with_columns(map(pl.Series, self.outputs, np.exp(log_rate).T))
        return rates.with_columns(pl.col("^expected:.*$") * pl.col("exposure"))


class RatingCells:
    """Exposure, claims and cost by period and combination of factors: all that the GLMs need.

    Past `MOST_CELLS` combinations it keeps a share of them, chosen by a hash of their factors. Choosing by the
    factors alone leaves the estimates consistent, and the order of the rows does not matter.
    """

    def __init__(self, rows: BookRows) -> None:
        self._rows = rows
        self._factors = {f"factor:{at}": name for at, name in enumerate(rows.settings.factor)}
        self._keys = ["period", *self._factors]
        self._cells = Tally(self._keys)
        self._levels = {column: Tally([column]) for column in self._factors}
        self._one_in = 1

    def add(self, batch: pl.DataFrame) -> None:
        batch = _blanks_named(batch)
        for column, levels in self._levels.items():
            levels.add(batch.select(column, "exposure", pl.col(ROW).alias("least:row")))
            name = f"In the book, column {self._factors[column]!r}"
            levels.hold(limits.FACTOR_SPELLINGS, name, "different values", "Round it or band it.")
        settings = self._rows.settings
        costs = {of_peril("amount", peril): capped_cost(peril, settings) for peril in range(len(settings.amount))}
        self._cells.add(batch.select(*self._keys, "exposure", "^claims:.*$", **costs).filter(self._sampled()))
        if len(self._cells) > 2 * MOST_CELLS:
            self._thin()

    def fit(self, labels: Mapping[str, str]) -> Glm:
        """On the periods that have a label."""
        self._thin()
        period = pl.col("period").replace_strict(labels, default=None, return_dtype=pl.String)
        cells = self._cells.result().with_columns(period).drop_nulls("period").filter(pl.col("exposure") > 0)
        cells = summed(cells, self._keys)
        described = [self._term(column, name, cells) for column, name in self._factors.items()]
        terms = tuple(term for term, _ in described)
        bases = [term.basis() for term in terms]
        periods = pd.Categorical(cells["period"].rank("dense").to_numpy())
        of_factors = sp.hstack([basis[term.at(cells)] for term, basis in zip(terms, bases, strict=True)], format="csc")
        design = tabmat.SplitMatrix([tabmat.SparseMatrix(of_factors), tabmat.CategoricalMatrix(periods)])
        fitted = dict(self._fits(design, cells))
        by_term = np.split(np.column_stack(list(fitted.values())), np.cumsum([term.size for term in terms]))
        models = "a GLM of frequency, and one of severity," if self._rows.settings.amount else "a Poisson GLM"
        notes = [f"Stage 1 is {models} on {'; '.join(words for _, words in described)}."]
        if self._one_in > 1:
            notes.append(f"It was fitted to one in {self._one_in} of the book's combinations of factors.")
        effects = tuple(basis @ each for basis, each in zip(bases, by_term, strict=False))
        return Glm(terms, tuple(fitted), effects, tuple(notes))

    def _fits(self, design: tabmat.SplitMatrix, cells: pl.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
        for peril in range(len(self._rows.settings.claims)):
            claims = cells[of_peril("claims", peril)].to_numpy()
            yield of_peril("expected", peril), _coefficients(design, claims, cells["exposure"].to_numpy())
            if self._rows.settings.amount:
                cost, weight = cells[of_peril("amount", peril)].to_numpy(), _WORTH_OF_A_COST * claims
                yield (
                    of_peril("severity", peril),
                    _coefficients(design, cost * weight.sum() / (cost.sum() or 1), weight),
                )

    def _sampled(self) -> pl.Expr:
        return pl.struct(*self._factors).hash() % self._one_in == 0 if self._one_in > 1 else pl.lit(True)

    def _thin(self) -> None:
        self._cells.keep()
        while len(self._cells) > MOST_CELLS:
            self._one_in *= 2
            self._cells.keep(self._sampled())

    def _term(self, column: str, name: str, cells: pl.DataFrame) -> tuple[Term, str]:
        """The term, and how the notes describe it."""
        table, levels = self._rows.table, self._levels[column].result().sort(column)
        spellings, rows = levels[column], levels["least:row"]
        blank = numbers.tidied(spellings).is_null()
        in_window = cells.group_by(column).agg(pl.sum("exposure"))
        exposure = spellings.replace_strict(in_window[column], in_window["exposure"], default=0.0).to_numpy()
        looks_numeric = numbers.is_numeric(spellings).to_numpy()
        # A few words among many numbers are slips, which `numbers_of` names. Among a few, they are levels such as 5+.
        mostly = looks_numeric.sum() > 12 and looks_numeric.sum() > 0.9 * int((~blank).sum())
        if name not in self._rows.settings.categorical and (mostly or (looks_numeric | blank.to_numpy()).all()):
            values = table.numbers_of(name, spellings, rows).to_numpy()
            knots = _knots(values, exposure)
            place = np.interp(values, knots, np.arange(len(knots))) if len(knots) else values
            place = np.where(np.isnan(values), len(knots), place)
            term = Term(column, spellings, place.astype(int), place % 1, len(knots) + bool(blank.any()))
            words = f"a broken line through {len(knots)} knots" + (", and a level for blanks" if blank.any() else "")
        else:
            words_alone = spellings.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
            level = words_alone.str.replace_all(r"\s+", " ").rank("dense").to_numpy().astype(int) - 1
            term = Term(column, spellings, level, np.zeros(len(level)), level.max() + 1)
            limits.hold(term.size, _LEVELS, f"In {table.name}, --factor {name!r}", "levels", "Group them.")
            words = f"{term.size} levels"
        if term.size < 2:
            raise InputError(f"In {table.name}, --factor {name!r} is constant: {examples(spellings)}. Leave it out.")
        return term, f"{name} ({words})"


def _blanks_named(batch: pl.DataFrame) -> pl.DataFrame:
    return batch.with_columns(pl.col("^factor:.*$").fill_null(""))


def _knots(values: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    """Every value, where there are few."""
    known = ~np.isnan(values)
    distinct = np.unique(values[known])
    if len(distinct) <= len(_KNOT_SHARES) + 1 or not exposure[known].any():
        return distinct[: len(_KNOT_SHARES) + 1]
    knots = np.unique(np.quantile(values[known], _KNOT_SHARES, weights=exposure[known], method="inverted_cdf"))
    return knots if len(knots) > 1 else distinct[[0, -1]]


def _coefficients(design: tabmat.SplitMatrix, total: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Of the rate `total` / `weight`."""
    rate = np.divide(total, weight, out=np.zeros(len(total)), where=weight > 0)
    if not np.ptp(rate):  # glum refuses a constant response.
        return np.zeros(design.shape[1])
    # glum minimises half the mean deviance plus alpha |coef|^2 / 2.
    model = GeneralizedLinearRegressor(
        family="poisson", alpha=1 / (_PRIOR_SD**2 * weight.sum()), l1_ratio=0, gradient_tol=1e-8
    )
    # Rounded, so that the last digits of a threaded sum do not reach the sampler.
    return model.fit(design, rate, sample_weight=weight).coef_.round(7)
