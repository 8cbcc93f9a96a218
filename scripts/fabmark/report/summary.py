"""The figures that stand for a curve, a point's latencies, and a job's pairs."""

import math
import statistics
from collections import defaultdict
from dataclasses import dataclass

from ..results import Point, Process, items, number, table
from ..stats import Estimate
from . import words
from .curves import Curve, Study, Test, size_of

PERCENTILES = {"min_usec": 0, "p50_usec": 50, "p99_usec": 99, "p999_usec": 99.9, "max_usec": 100}
MESSAGES = ("msg", "tagged")
SMALL = 64  # bytes; up to here, a size has next to no effect on latency


@dataclass(frozen=True)
class Reading:
    test: Test
    curve: Curve
    point: Point
    estimate: Estimate

    @property
    def size(self) -> float:
        return size_of(self.point)


def readings(test: Test, curve: Curve, metric: str) -> list[Reading]:
    return [Reading(test, curve, point, estimate) for point in curve.points
            if (estimate := point.estimate(metric))]


def highest(found: list[Reading]) -> Reading | None:
    return max(found, key=lambda reading: reading.estimate.mean) if found else None


def percentile(point: Point, name: str) -> float | None:
    """The extremes of all processes, and else the median of their percentiles."""
    if not (values := point.values(name)):
        return None
    return min(values) if name == "min_usec" else max(values) if name == "max_usec" \
        else statistics.median(values)


def distribution(point: Point) -> list[tuple[float, float]]:
    """Percent and microseconds, combined over processes as percentile() does."""
    found = defaultdict(list)
    for _, result in point.samples:
        pairs = {percent: result.get(name) for name, percent in PERCENTILES.items()}
        pairs |= {percent: pair[1] for pair in map(items, items(result.get("distribution")))
                  if len(pair) == 2 and (percent := number(pair[0])) is not None}
        for percent, usec in pairs.items():
            if (value := number(usec)) is not None and 0 <= percent <= 100:
                found[percent].append(value)
    most = max(map(len, found.values()), default=0)
    return [(percent, min(values) if percent == 0 else max(values) if percent == 100
             else statistics.median(values))
            for percent, values in sorted(found.items()) if len(values) == most]


def half_size(rates: list[Reading]) -> str:
    """Where the curve first reaches half its peak, interpolated on the logarithmic size axis."""
    rates = [rate for rate in rates if rate.size]
    if len(rates) < 2 or not (half := max(rate.estimate.mean for rate in rates) / 2) > 0:
        return words.UNKNOWN
    at = next(index for index, rate in enumerate(rates) if rate.estimate.mean >= half)
    if at == 0:
        return f"≤ {words.size(rates[0].size)}"
    below, above = rates[at - 1:at + 1]
    share = (half - below.estimate.mean) / (above.estimate.mean - below.estimate.mean)
    return f"≈ {words.size(below.size * math.pow(above.size / below.size, share), True)}"


def link_speed(process: Process) -> float | None:
    """In Mbit/s, of the slower end."""
    speeds = [number(table(process.host(side).get("nic")).get("mbit_per_s")) or 0
              for side in ("client", "server")]
    is_local = table(process.run.get("variables")).get("local")
    return min(speeds) if min(speeds) > 0 and not is_local else None


def link_share(peak: Reading | None) -> str | None:
    if not peak or peak.test.work.kind != "bandwidth":
        return None
    speeds = {link_speed(process) for process, _ in peak.point.samples}
    if len(speeds) > 1 or not (speed := speeds.pop()):
        return None
    return (f"{words.figure(100 * peak.estimate.mean * 8 / speed, 2)}% of {words.link_speed(speed)}"
            + " (nominal: one host)" * bool(peak.point.process.run.get("same_host")))


@dataclass(frozen=True)
class Digest:
    """Of one curve or one variant."""
    label: str
    latency: Reading | None
    peak: Reading | None
    rate: Reading | None
    half_size: str

    @property
    def link_share(self) -> str | None:
        return link_share(self.peak)


def digest(test: Test, curve: Curve) -> Digest:
    if test.is_timed:
        smallest = next(iter(readings(test, curve, "usec_per_xfer")), None)
        return Digest(curve.label, smallest, None, None, words.UNKNOWN)
    rates = readings(test, curve, "mb_per_s")
    return Digest(curve.label, None, highest(rates), highest(readings(test, curve, "mxfers_per_s")),
                  half_size(rates))


def headlines(study: Study, digests: dict[Curve, Digest]) -> list[Digest]:
    """Each variant's best between two peers. Latency is that of messages, if there is one."""
    found = defaultdict(list)
    for test in study.tests:
        for curve in test.curves if test.work.kind in ("latency", "bandwidth") else []:
            found[curve.variant].append(digests[curve])
    rows = []
    for variant, own in found.items():
        latency = min((each.latency for each in own if each.latency), default=None,
                      key=lambda r: (r.size > SMALL and r.size, r.test.work.op not in MESSAGES,
                                     not r.test.is_round_trip, r.estimate.mean))
        peak = highest([each.peak for each in own if each.peak])
        rows.append(Digest(variant, latency, peak, highest([d.rate for d in own if d.rate]),
                           digests[peak.curve].half_size if peak else words.UNKNOWN))
    return rows


def pair_rates(point: Point) -> dict[tuple[int, int], float]:
    """The mean of each pair over the processes, slowest first."""
    found = defaultdict(list)
    for _, result in point.samples:
        for pair in map(table, items(result.get("pairs"))):
            ends, rate = (pair.get("from"), pair.get("to")), number(pair.get("mb_per_s"))
            if rate is not None and isinstance(ends[0], int) and isinstance(ends[1], int):
                found[ends[0], ends[1]].append(rate)
    return dict(sorted(((ends, sum(rates) / len(rates)) for ends, rates in found.items()),
                       key=lambda pair: pair[1]))


def rank_host(process: Process, rank: int) -> str:
    hosts = items(process.run.get("ranks"))
    return str(table(hosts[rank]).get("name") or "") if 0 <= rank < len(hosts) else ""
