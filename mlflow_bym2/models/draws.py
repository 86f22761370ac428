"""Where the draws of every area are kept: a nameless file that stays in memory while it is small.

A chain writes a batch of draws at a time, area by area, so a block of areas is one read for each batch. Memory then
does not grow with the draws, and a killed process leaves nothing behind.
"""

import threading
import weakref
from tempfile import SpooledTemporaryFile
from types import EllipsisType

import numpy as np

from mlflow_bym2.files import cache_directory, writing

BATCH = 100
BLOCK = 256
_IN_MEMORY = 2**26


def blocks_of(areas: int) -> list[slice]:
    return [slice(start, min(start + BLOCK, areas)) for start in range(0, areas, BLOCK)]


class Draws:
    """Single precision, as (chains, draws, areas). `draws[..., first:last]` reads a block of areas."""

    def __init__(self, chains: int, draws: int, areas: int) -> None:
        self.shape, self._lock = (chains, draws, areas), threading.Lock()
        self._file = SpooledTemporaryFile(dir=str(folder := cache_directory()))  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        if self._offset(chains, 0) > _IN_MEMORY:
            with writing("The draws", folder):
                folder.mkdir(parents=True, exist_ok=True)
                self._file.rollover()

    def write(self, chain: int, first: int, batch: np.ndarray) -> None:
        """`batch` is (draws, areas): `BATCH` draws from a multiple of `BATCH`, or as many as the chain has left."""
        by_area = np.ascontiguousarray(batch.T, np.float32)
        with self._lock, writing("The draws", cache_directory()):
            self._file.seek(self._offset(chain, first))
            self._file.write(by_area.data)

    def __getitem__(self, key: tuple[EllipsisType, slice]) -> np.ndarray:
        chains, draws, areas = self.shape
        wanted = range(areas)[key[1]]
        block = np.empty((len(wanted), chains, draws), np.float32)
        for chain, number in np.ndindex(chains, -(-draws // BATCH)):
            place = block[:, chain, number * BATCH : (number + 1) * BATCH]
            with self._lock:
                self._file.seek(self._offset(chain, number * BATCH) + wanted.start * place[0].nbytes)
                stored = self._file.read(place.nbytes)
            place[:] = np.frombuffer(stored, np.float32).reshape(place.shape)
        return np.moveaxis(block, 0, -1)

    def _offset(self, chain: int, draw: int) -> int:
        return 4 * (chain * self.shape[1] + draw) * self.shape[2]
