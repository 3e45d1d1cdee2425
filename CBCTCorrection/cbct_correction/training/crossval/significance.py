"""The tests of Harms et al. (paired t) and Rossi et al. (Kruskal-Wallis), on [method, patient] arrays."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import stats

FEWEST_PATIENTS = 3
"""With fewer, or with no variation, a test gives NaN."""


@dataclass(frozen=True)
class PairwiseTest:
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


def pairwise_tests(values: np.ndarray) -> list[PairwiseTest]:
    """Each pair of methods, by a paired two-tailed t-test and by Dunn's test."""
    pairs = list(combinations(range(len(values)), 2))
    paired = [_paired(values[second] - values[first]) for first, second in pairs]
    t, dunn = np.array([p for *_, p in paired]), _dunn(values, pairs)
    columns = zip(pairs, paired, holm(t).tolist(), dunn.tolist(), holm(dunn).tolist(), strict=True)
    return [PairwiseTest(a, b, mean, interval, p, *others) for (a, b), (mean, interval, p), *others in columns]


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's step-down adjustment, which holds the chance of any false finding at the chosen level."""
    adjusted, order = np.full(len(p), np.nan), np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def _testable(values: np.ndarray) -> bool:
    return len(values) > 1 and values.shape[1] >= FEWEST_PATIENTS and bool(np.ptp(values))


def _paired(differences: np.ndarray) -> tuple[float, tuple[float, float], float]:
    mean = float(differences.mean())
    if len(differences) < FEWEST_PATIENTS or not np.ptp(differences) > 1e-12 * abs(mean):
        return mean, (math.nan, math.nan), math.nan
    test = stats.ttest_1samp(differences, 0)
    return mean, tuple(test.confidence_interval()), float(test.pvalue)


def _dunn(values: np.ndarray, pairs: list[tuple[int, int]]) -> np.ndarray:
    if not _testable(values):
        return np.full(len(pairs), np.nan)
    ranks = stats.rankdata(values).reshape(values.shape)
    means, error = ranks.mean(1), math.sqrt(ranks.var(ddof=1) * 2 / values.shape[1])  # That variance allows for ties.
    return 2 * stats.norm.sf([abs(means[first] - means[second]) / error for first, second in pairs])
