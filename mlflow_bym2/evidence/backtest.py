"""One peril's method, refitted without some of its claims and scored on them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mlflow_bym2.evidence import splits
from mlflow_bym2.evidence.refits import Frequency
from mlflow_bym2.evidence.scores import levelled, score_tables
from mlflow_bym2.geography.moran import moran
from mlflow_bym2.models.protocol import Estimate
from mlflow_bym2.schema.assessment import Backtest


@dataclass(frozen=True)
class Rival:
    """The live table, in the order of the graph's ids. It was fitted to none of the periods marked in `unseen`."""

    digest: str
    estimate: Estimate
    unseen: np.ndarray


def backtests(frequency: Frequency, live: Rival | None, blocks: np.ndarray) -> Iterator[Backtest]:
    """A split that holds out no claim, or leaves none to fit, is skipped."""
    experience, folds, seed = frequency.experience, frequency.settings.folds, frequency.settings.seed
    thinned = splits.thinning(experience, live.unseen if live else None, seed=seed)
    if live and not thinned.claims.any():
        thinned = splits.thinning(experience, seed=seed)
    chosen = [thinned]
    if len(frequency.periods) > 1:
        chosen.append(splits.out_of_time(experience))
    if folds > 1:
        chosen += [split(experience, folds, seed=seed) for split in (splits.spatial_folds, splits.random_folds)]
    for split in chosen:
        if split.claims.any() and split.training.claims.any():
            is_new_to_live = live is not None and split.fold is None and live.unseen[split.periods].all()
            yield _scored(frequency, split, live if is_new_to_live else None, blocks, seed)


def _scored(frequency: Frequency, split: splits.Split, live: Rival | None, blocks: np.ndarray, seed: int) -> Backtest:
    for_gate = split.name == "thinning"
    model = split.predict(frequency.refit if for_gate else frequency.quick_refit)
    tables = {"model": model, "flat": Estimate(np.ones(len(blocks)))} | ({"live": live.estimate} if live else {})
    predicted = levelled(split.claims, split.expected, model.factor)
    return Backtest(
        peril=frequency.peril,
        split=split.name,
        periods=tuple(np.array(frequency.periods)[split.periods].tolist()),
        claims=split.claims.sum(),
        scores=score_tables(split, tables, blocks, reference="model"),
        live_digest=live.digest if live else None,
        handicap=_handicap(frequency, split, predicted) if live and for_gate and model.ln_sd is not None else 0.0,
        residual_moran=moran(split.training.graph, split.claims, predicted, seed=seed) if for_gate else None,
    )


def _handicap(frequency: Frequency, split: splits.Split, predicted: np.ndarray) -> float:
    """An error of variance v in an area's log factor adds (its predicted claims) x v to its expected deviance."""
    thin, whole = (np.asarray(frequency.quick_refit(each).ln_sd) for each in (split.training, frequency.experience))
    return max(0.0, float(predicted @ (np.square(thin) - np.square(whole)) / np.count_nonzero(split.expected)))
