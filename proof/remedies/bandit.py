"""One arm of LinUCB (Li, Chu, Langford and Schapire, 2010), over features that are present or absent."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray


class Arm:
    """A ridge regression that is updated one reward at a time. Features outside `names` are ignored."""

    def __init__(self, names: Iterable[str], ridge: float) -> None:
        self._names = sorted(set(names))
        self._inverse = np.eye(len(self._names)) / ridge
        self._rewards = np.zeros(len(self._names))

    def update(self, features: list[str], reward: float, weight: float = 1.0) -> None:
        x = self._vector(features)
        spread = self._inverse @ x
        self._inverse -= np.outer(spread, spread) * (weight / (1 + weight * (x @ spread)))  # Sherman-Morrison
        self._rewards += weight * reward * x

    def estimate(self, features: list[str], optimism: float = 0.0) -> float:
        """The expected reward, plus `optimism` times its uncertainty."""
        x = self._vector(features)
        spread = self._inverse @ x
        return float(spread @ self._rewards + optimism * np.sqrt(x @ spread))

    @property
    def weights(self) -> dict[str, float]:
        return dict(zip(self._names, map(float, self._inverse @ self._rewards), strict=True))

    def _vector(self, features: list[str]) -> NDArray[np.float64]:
        return np.array([name in features for name in self._names], dtype=np.float64)
