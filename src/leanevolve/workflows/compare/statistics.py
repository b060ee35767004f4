"""Intervals and tests for solve rates. All are two-sided, and the intervals are at 95%."""

import numpy as np
from scipy.stats import binomtest

RESAMPLES = 10_000


def wilson(successes: int, trials: int) -> tuple[float, float]:
    low, high = binomtest(successes, trials).proportion_ci(method="wilson")
    return float(low), float(high)


def mcnemar(only_first: int, only_second: int) -> float:
    """The exact p-value, from the problems that one run solved and the other did not."""
    discordant = only_first + only_second
    return float(binomtest(only_first, discordant).pvalue) if discordant else 1.0


def bonferroni(p: float, tests: int) -> float:
    return min(1.0, p * tests)


def bootstrap_difference(only_first: int, only_second: int, problems: int) -> tuple[float, float]:
    """The percentile interval of the first solve rate less the second, resampling problems."""
    if only_first < only_second:  # so that the order of the runs changes only the sign
        low, high = bootstrap_difference(only_second, only_first, problems)
        return 0.0 - high, 0.0 - low
    # A resample matters only through how many problems of each kind it draws.
    kinds = np.array([only_first, only_second, problems - only_first - only_second])
    # NumPy promises that this generator's stream stays the same across releases.
    drawn = np.random.RandomState(0).multinomial(problems, kinds / problems, RESAMPLES)
    low, high = np.quantile(drawn[:, 0] - drawn[:, 1], [0.025, 0.975], method="inverted_cdf")
    return float(low / problems), float(high / problems)
