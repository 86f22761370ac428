import errno
import tracemalloc

import numpy as np
import pytest

from mlflow_bym2.errors import UnavailableError
from mlflow_bym2.evidence.intervals import LogFactor
from mlflow_bym2.models import draws as draws_module
from mlflow_bym2.models.draws import BATCH, Draws
from mlflow_bym2.models.sampler import sample
from mlflow_bym2.schema.fit import Sampling
from tests.fixtures.books import archipelago, simulated_problem


def stored(values):
    draws = Draws(*values.shape)
    for chain in reversed(range(len(values))):
        for first in range(0, values.shape[1], BATCH):
            draws.write(chain, first, values[chain, first : first + BATCH])
    return draws


@pytest.mark.parametrize("in_memory", [10, 2**26])
def test_any_block_of_areas_reads_back_as_it_was_written(monkeypatch, in_memory):
    monkeypatch.setattr(draws_module, "_IN_MEMORY", in_memory)
    values = np.random.default_rng(0).random((3, 250, 70), np.float32)
    for block in slice(None), slice(5, 6), slice(60, 99):
        np.testing.assert_array_equal(stored(values)[..., block], values[..., block])


def test_many_draws_are_summarised_without_being_held_in_memory(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    values = np.random.default_rng(0).random((2, 500, 40_000), np.float32)
    tracemalloc.start()
    summary = LogFactor.of(stored(values)).summary()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 5
    np.testing.assert_allclose(summary["relativity"], np.exp(values).mean(axis=(0, 1), dtype=float), rtol=1e-6)


def test_a_disk_that_fills_during_sampling_is_named(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr(draws_module.SpooledTemporaryFile, "write", full)
    with pytest.raises(UnavailableError, match=r"The draws cannot be written to .*: No space left"):
        sample(simulated_problem(archipelago(), claims=8)[0], Sampling())
