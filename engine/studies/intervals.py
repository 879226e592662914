"""Means and shares with their 95% confidence intervals, from sums alone."""

import math
from collections.abc import Mapping
from functools import cache
from statistics import NormalDist
from typing import NamedTuple

_LEVEL = 0.05
_Z = NormalDist().inv_cdf(1 - _LEVEL / 2)
_AS_GOOD_AS_NORMAL = 5000  # degrees of freedom


class Estimate(NamedTuple):
    mean: float
    low: float  # not a number for a mean of one sentence
    high: float
    sentences: int


class Sums(NamedTuple):
    """Over the sentences, of each one's value v and weight w."""

    sentences: int
    above_zero: int
    w: float
    wv: float
    ww: float
    wwv: float
    wwvv: float


def mean_of(sums: Sums) -> Estimate:
    """Student's interval. With unequal weights the mean is a ratio of two sums, and has the delta method's variance."""
    count = sums.sentences
    mean = sums.wv / sums.w if sums.w else 0.0
    if count < 2 or not sums.w:
        return Estimate(mean, math.nan, math.nan, count)
    squares = max(0.0, sums.wwvv - 2 * mean * sums.wwv + mean**2 * sums.ww)
    reach = student(count - 1) * math.sqrt(squares * count / (count - 1)) / sums.w
    return Estimate(mean, mean - reach, mean + reach, count)


def share_of(wins: int, count: int) -> Estimate:
    """Wilson's interval, which holds at 0% and 100% too."""
    centre = (wins + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * math.sqrt(wins * (count - wins) / count + _Z**2 / 4) / (count + _Z**2)
    return Estimate(wins / count, max(0.0, centre - reach), min(1.0, centre + reach), count)


@cache
def student(freedom: int) -> float:
    """The 97.5% point of Student's t, by bisection."""
    low, high = _Z, 13.0
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if student_p_value(middle, freedom) > _LEVEL else (low, middle)
    return low


def student_p_value(t: float, freedom: int) -> float:
    """Two-sided, by the finite series of Abramowitz and Stegun, 26.7.3 and 26.7.4."""
    freedom = min(freedom, _AS_GOOD_AS_NORMAL)
    angle = math.atan(abs(t) / math.sqrt(freedom))
    is_odd = freedom % 2
    term = math.sin(angle) * math.cos(angle) ** is_odd
    total = 0.0
    for power in range(is_odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    return 1 - ((angle + total) * 2 / math.pi if is_odd else total)


def beyond_chance(estimates: Mapping[str, Estimate]) -> set[str]:
    """Holm's correction (Holm, 1979): the means that differ from 0, with a 5% risk of any false one among them all."""
    chances = {name: _chance(each) for name, each in estimates.items()}
    found = set()
    for rank, name in enumerate(sorted(chances, key=chances.__getitem__)):
        if chances[name] * (len(chances) - rank) > _LEVEL:
            break
        found.add(name)
    return found


def _chance(estimate: Estimate) -> float:
    mean, low, high, sentences = estimate
    if math.isnan(low) or not mean:
        return 1.0
    return student_p_value(mean * student(sentences - 1) / (high - mean), sentences - 1) if high > mean else 0.0
