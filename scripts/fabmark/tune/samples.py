"""Measurements, and what can be concluded from two series of them."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..results_yaml import Record

SAME_DISTANCE = 1.5  # readings at one placement of two cores differ by less, placements by more
LEAST_GAIN = 1.02
LEAST_KEPT = 0.97  # of the rate; a median below this is a loss, however few the runs
DOUBT = 0.04  # the chance at most that a coin would win as often: 5 of 5, 7 of 8, 10 of 12


@dataclass(frozen=True)
class Sample:
    usec: float  # per transfer
    distance_ns: float | None  # between the peers' cores, if they share memory
    when: float
    call: str = ""


class Pair(NamedTuple):
    old: Sample
    new: Sample

    @property
    def gain(self) -> float:
        return self.old.usec / self.new.usec


def alike(a: float | None, b: float | None) -> bool:
    return a == b if a is None or b is None else max(a, b) <= SAME_DISTANCE * min(a, b)


def sample_of(result: Record, when: float) -> Sample:
    """Takes the passes at the most common distance, since a mixture compares with nothing."""
    passes = [each for each in result["passes"] if each["core_distance_ns"]] or result["passes"]
    usual = max(([other for other in passes
                  if alike(each["core_distance_ns"], other["core_distance_ns"])]
                 for each in passes), key=len)
    transfers = sum(each["iterations"] for each in usual) * result["transfers_per_iteration"]
    return Sample(1e6 * sum(each["seconds"] for each in usual) / transfers,
                  usual[len(usual) // 2]["core_distance_ns"], when, result["call"] or "")


def pair_up(olds: Iterable[Sample], news: Iterable[Sample]) -> list[Pair]:
    """Gives each new sample the nearest in time of the unused old ones at its distance."""
    unused, pairs = list(olds), []
    for new in news:
        if like := [old for old in unused if alike(old.distance_ns, new.distance_ns)]:
            old = min(like, key=lambda old: abs(old.when - new.when))
            unused.remove(old)
            pairs.append(Pair(old, new))
    return pairs


def median_gain(pairs: Sequence[Pair]) -> float:
    return statistics.median(pair.gain for pair in pairs) if pairs else 1.0


def mostly(outcomes: Sequence[bool]) -> bool:
    """The sign test, which one disturbed run cannot sway as it would a mean."""
    count = len(outcomes)
    ways = sum(math.comb(count, wins) for wins in range(sum(outcomes), count + 1))
    return ways <= DOUBT * (1 << count)


def is_gain(gains: Sequence[float]) -> bool:
    return mostly([gain > 1 for gain in gains]) and statistics.median(gains) >= LEAST_GAIN


def is_loss(pairs: Sequence[Pair]) -> bool:
    """Overall, or at one distance between the cores: the next run may get either."""
    groups = ([other for other in pairs if alike(pair.old.distance_ns, other.old.distance_ns)]
              for pair in pairs)
    return (median_gain(pairs) < LEAST_KEPT or mostly([pair.gain < 0.99 for pair in pairs])
            or any(len(group) > 1 and median_gain(group) < LEAST_KEPT for group in groups))


def holds(pairs: Sequence[Pair]) -> bool:
    return is_gain([pair.gain for pair in pairs]) and not is_loss(pairs)
