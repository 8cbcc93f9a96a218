"""The change between two like points, its interval, and the verdict."""

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median

from . import stats
from .compare_pairs import Difference, Pair, setup_differences
from .results import Point, Process, items, number, table
from .results_yaml import Record

ERROR_RATE = 0.05  # of a whole comparison, however many points it has
LIKE_DISTANCE = 1.5  # the ratio at which the programs flag core-distance-changed
# Fewer processes than this, old and new together, cannot show their own spread.
ENOUGH_PROCESSES = 6
ASSUMED_FREEDOM = 30


@dataclass(frozen=True)
class Rules:
    threshold: float  # these two are fractions
    spread: float
    ignored: frozenset[str]


@dataclass
class Row:
    pair: Pair
    metric: str
    verdict: str = "inconclusive"
    old: float | None = None  # geometric means of the metric over the processes that count
    new: float | None = None
    processes: tuple[int, int] = (0, 0)
    speedup: float | None = None  # below 1 is slower
    interval: tuple[float, float] | None = None  # of the change
    differences: list[Difference] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    error: float = 0.0  # the standard error of the change's logarithm
    freedom: int = 0
    # Logarithms of the changes that the machine's state could explain.
    drifts: list[float] = field(default_factory=list)

    @property
    def change(self) -> float | None:
        return None if self.speedup is None else self.speedup - 1


def positive(value: object) -> float | None:
    return found if (found := number(value)) and found > 1e-100 else None


def metric_of(point: Point) -> str:
    is_timed = "pingpong" in point.program or point.samples[0][1].get("p50_usec") is not None
    return "usec_per_xfer" if is_timed or not point.work["size"] else "mb_per_s"


class Sample:
    """One result, with the core distance, iterations and seconds of each pass."""

    def __init__(self, process: Process, result: Record, value: float) -> None:
        self.process, self.result, self.value = process, result, value
        self.passes = [(positive(each.get("core_distance_ns")), iterations, seconds)
                       for each in map(table, items(result.get("passes")))
                       if (iterations := positive(each.get("iterations")))
                       and (seconds := positive(each.get("seconds")))]
        if not any(distance for distance, _, _ in self.passes):
            is_mixed = "core-distance-changed" in items(result.get("flags"))
            self.passes = [(None if is_mixed else positive(result.get("core_distance_ns")), 1, 1)]
        self.distances = [distance for distance, _, _ in self.passes if distance]

    def speedup(self, least: float) -> float | None:
        """How much faster than the whole result its passes at that distance were."""
        inside = [bool(distance and least <= distance <= least * LIKE_DISTANCE)
                  for distance, _, _ in self.passes]
        # The distance is taken before a pass, so the next one tells whether it held.
        chosen = [each for each, held, holds in zip(self.passes, inside, [*inside[1:], True])
                  if held and holds]
        return speed(chosen) / speed(self.passes) if chosen else None


def speed(passes: Sequence[tuple[float | None, float, float]]) -> float:
    return sum(each[1] for each in passes) / sum(each[2] for each in passes)


def samples_of(point: Point, metric: str) -> list[Sample]:
    return [Sample(process, result, value) for process, result in point.samples
            if (value := positive(result.get(metric)))]


def commonest_distance(old: list[float], new: list[float]) -> float | None:
    """The start of the band that holds most passes of the side that has fewer in it."""
    def count(distances: list[float], least: float) -> int:
        return bisect.bisect_right(distances, least * LIKE_DISTANCE) \
            - bisect.bisect_left(distances, least)

    candidates = sorted({float(f"{distance * 0.95:.2g}") for distance in {*old, *new}})
    score, least = max((count(old, each) * count(new, each), each) for each in candidates)
    return least if score else None


def logarithms(samples: list[Sample], metric: str, least: float | None) -> list[float]:
    """Of the metric, one for each process; from the passes at one distance if that is given."""
    found: dict[Process, list[float]] = {}
    for sample in samples:
        if speedup := 1.0 if least is None else sample.speedup(least):
            value = sample.value * speedup if metric == "mb_per_s" else sample.value / speedup
            found.setdefault(sample.process, []).append(math.log(value))
    return [sum(values) / len(values) for values in found.values()]


def like_distance(row: Row, sides: list[list[Sample]]) -> float | None:
    """Notes on the row what it finds; None means that every pass counts."""
    old, new = (sorted(each for sample in side for each in sample.distances) for side in sides)
    if not old or not new:
        if old or new or row.pair.point.work["provider"] == "shm":
            row.notes.append("core distance not recorded")
        return None
    if max(old[-1], new[-1]) <= LIKE_DISTANCE * min(old[0], new[0]):
        return None
    least = commonest_distance(old, new)
    if least and all(any(sample.speedup(least) for sample in side) for side in sides):
        row.notes.append(f"passes at {least:.0f} to {least * LIKE_DISTANCE:.0f} ns")
        return least
    row.differences.append(Difference("core-distance", *(f"{side[len(side) // 2]:.0f} ns"
                                                         for side in (old, new))))
    return None


def mostly(point: Point, flag: str) -> bool:
    return 2 * point.flags.get(flag, 0) > len(point.samples)


def log_ratio(above: list[float], below: list[float]) -> float:
    """Of the medians, or 0 if one is unknown."""
    return math.log(median(above) / median(below)) if above and below else 0


def distance_drift(sides: list[list[Sample]], least: float | None) -> float:
    """Within one regime, a speed may still follow the distance in proportion."""
    return log_ratio(*([each for sample in side for each in sample.distances
                        if least is None or least <= each <= least * LIKE_DISTANCE]
                       for side in sides))


def load_drift(sides: list[list[Sample]]) -> float:
    """Peers that wait for cores make progress only while both have one."""
    def shares(side: list[Sample], key: str) -> list[float]:
        return [share for sample in side if (share := positive(sample.result.get(key)))]

    return sum(log_ratio(shares(sides[1], key), shares(sides[0], key))
               for key in ("client_cpu_pct", "server_cpu_pct"))


def weigh_circumstances(row: Row, old: Point, new: Point, sides: list[list[Sample]],
                        rules: Rules) -> float | None:
    """Notes on the row what else could have moved it. Returns the distance to compare at."""
    row.differences = setup_differences(old, new)
    if (shared := mostly(old, "shared-core")) != mostly(new, "shared-core"):
        row.differences.append(Difference("shared-core", shared, not shared))
    least = None
    if "core-distance" not in rules.ignored:
        least = like_distance(row, sides)
        row.drifts.append(distance_drift(sides, least))
    if "preempted" not in rules.ignored and (mostly(old, "preempted") or mostly(new, "preempted")):
        row.notes.append("preempted")
        row.drifts.append(load_drift(sides))
    row.differences = [each for each in row.differences if each.name not in rules.ignored]
    return least


def own_variance(point: Point) -> float:
    return max((number(result.get("ci95_pct")) or 0) / 200 for _, result in point.samples) ** 2


def measure(pair: Pair, rules: Rules) -> Row:
    row = Row(pair, metric_of(pair.point))
    sides = [samples_of(point, row.metric) if point else [] for point in (pair.old, pair.new)]
    least = None
    if pair.old and pair.new:
        least = weigh_circumstances(row, pair.old, pair.new, sides, rules)
    old, new = (logarithms(side, row.metric, least) for side in sides)
    row.old, row.new = (math.exp(sum(logs) / len(logs)) if logs else None for logs in (old, new))
    row.processes = len(old), len(new)
    if not pair.old or not pair.new:
        row.verdict = "only old" if pair.old else "only new"
    elif row.differences:
        row.verdict = "unlike"
    elif not row.old or not row.new:
        row.notes.append("no figure")
    else:
        row.speedup = row.new / row.old if row.metric == "mb_per_s" else row.old / row.new
        # One build has one spread, so pooling is exact in the case that must not raise an alarm.
        row.freedom = len(old) + len(new) - 2
        variance = sum(stats.mean_and_variance(logs)[1] * (len(logs) - 1)
                       for logs in (old, new)) / max(row.freedom, 1)
        if sum(len({sample.process for sample in side}) for side in sides) < ENOUGH_PROCESSES:
            variance = max(variance, rules.spread ** 2 + max(map(own_variance,
                                                                 (pair.old, pair.new))))
            row.freedom = ASSUMED_FREEDOM
            row.notes.append("spread assumed")
        row.error = math.sqrt(variance * (1 / len(old) + 1 / len(new)))
    return row


def judge(row: Row, points: int, threshold: float) -> None:
    assert row.speedup
    # Bonferroni's share of the error rate holds however the points are correlated.
    reach = row.error * stats.t_limit(ERROR_RATE / 2 / points, row.freedom)
    # The part of the change that is not the machine's lies between these.
    least, most = (math.log(row.speedup) - sum(pick(drift, 0) for drift in row.drifts)
                   for pick in (max, min))
    low, least, most, high = (math.expm1(min(each, 100))
                              for each in (least - reach, least, most, most + reach))
    row.interval = low, high
    if high < 0 and most < -threshold:
        row.verdict = "slower"
    elif low > 0 and least > threshold:
        row.verdict = "faster"
    elif -threshold <= low and high <= threshold:
        row.verdict = "same"


def score(pairs: Sequence[Pair], rules: Rules) -> list[Row]:
    rows = [measure(pair, rules) for pair in pairs]
    scored = [row for row in rows if row.freedom]
    for row in scored:
        judge(row, len(scored), rules.threshold)
    return rows
