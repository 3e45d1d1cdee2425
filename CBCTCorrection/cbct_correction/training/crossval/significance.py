"""Both papers' tests, on [method, patient] arrays. A test that cannot be made gives NaN."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import stats

FEWEST_PATIENTS = 3


@dataclass(frozen=True)
class Contrast:
    first: int
    second: int
    difference: float
    """The mean of the second method less the first."""
    interval: tuple[float, float]
    """Its 95% confidence interval, not adjusted."""
    t_p: float
    t_holm: float
    dunn_p: float
    dunn_holm: float


def kruskal_wallis(values: np.ndarray) -> float:
    return float(stats.kruskal(*values).pvalue) if _testable(values) else math.nan


def contrasts(values: np.ndarray) -> list[Contrast]:
    """Each pair of methods, by a paired two-tailed t-test and by Dunn's test."""
    pairs = list(combinations(range(len(values)), 2))
    paired = [_paired(values[second] - values[first]) for first, second in pairs]
    t, dunn = np.array([p for *_, p in paired]), _dunn(values, pairs)
    columns = zip(pairs, paired, holm(t).tolist(), dunn.tolist(), holm(dunn).tolist(), strict=True)
    return [Contrast(a, b, mean, interval, p, *others) for (a, b), (mean, interval, p), *others in columns]


def holm(p: np.ndarray) -> np.ndarray:
    """Adjusted so that the chance of any false finding among them stays at the chosen level."""
    adjusted, order = np.full(len(p), np.nan), np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def _testable(values: np.ndarray) -> bool:
    return len(values) > 1 and values.shape[1] >= FEWEST_PATIENTS and bool(np.ptp(values))


def _paired(differences: np.ndarray) -> tuple[float, tuple[float, float], float]:
    count, mean = len(differences), float(differences.mean())
    if count < FEWEST_PATIENTS or not (error := float(stats.sem(differences))) > 1e-12 * abs(mean):
        return mean, (math.nan, math.nan), math.nan
    half = float(stats.t.ppf(0.975, count - 1)) * error
    return mean, (mean - half, mean + half), 2 * float(stats.t.sf(abs(mean) / error, count - 1))


def _dunn(values: np.ndarray, pairs: list[tuple[int, int]]) -> np.ndarray:
    if not _testable(values):
        return np.full(len(pairs), np.nan)
    ranks = stats.rankdata(values).reshape(values.shape)
    means, error = ranks.mean(1), math.sqrt(ranks.var(ddof=1) * 2 / values.shape[1])  # That variance allows for ties.
    return 2 * stats.norm.sf([abs(means[first] - means[second]) / error for first, second in pairs])
