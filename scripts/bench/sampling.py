"""Interleaved rounds, and comparing only runs made at the same distance between the CPUs.

A hypervisor moves virtual CPUs between chiplets at will. That can triple the time a cache line
takes between them and change shm's rate fivefold, so the time is probed around every run.
"""

import statistics
from dataclasses import dataclass
from typing import Callable, Iterable, Iterator, Optional

import tools
from host import Setup
from pair import RunFailed

SAME_DISTANCE = 1.5  # probes at one placement differ by less, and placements by more


@dataclass(frozen=True)
class Sample:
    value: float
    distance_ns: Optional[float]  # None if it changed during the run


@dataclass(frozen=True)
class Ratio:
    median: float
    pairs: int  # at the same distance; with none, the median is over all rounds
    rounds: int


Samples = dict[str, list[Sample]]


def probe(setup: Setup) -> float:
    return tools.read(tools.bare_launch(setup, "-m distance"), float)


def alike(a: Optional[float], b: Optional[float]) -> bool:
    return a is not None and b is not None and max(a, b) < SAME_DISTANCE * min(a, b)


def rounds(setup: Setup, timers: dict[str, tools.Timer], limit: int,
           on_failure: Callable[[str], None]) -> Iterator[Samples]:
    """Yield the samples so far after each round. A tool that fails is dropped with its samples."""
    samples: Samples = {name: [] for name in timers}
    before = probe(setup)
    for number in range(limit):
        names = list(samples)
        first = number % max(1, len(names))
        for name in names[first:] + names[:first]:
            try:
                value = timers[name]()
            except RunFailed as failure:
                on_failure(str(failure))
                del samples[name]
                before = probe(setup)
                continue
            after = probe(setup)
            samples[name].append(Sample(value, after if alike(before, after) else None))
            before = after
        yield samples


def at(distance: Optional[float], samples: Iterable[Sample]) -> list[float]:
    return [sample.value for sample in samples if alike(sample.distance_ns, distance)]


def usual_distance(samples: Samples) -> Optional[float]:
    """The distance at which the tool with the fewest runs there has the most."""
    def support(distance: float) -> tuple[int, int]:
        counts = [len(at(distance, runs)) for runs in samples.values()]
        return min(counts), sum(counts)

    seen = [run.distance_ns for runs in samples.values() for run in runs if run.distance_ns]
    return max(seen, key=support) if seen else None


def ratio(above: list[Sample], below: list[Sample]) -> Ratio:
    pairs = list(zip(above, below))
    matched = [(a, b) for a, b in pairs if alike(a.distance_ns, b.distance_ns)]
    return Ratio(statistics.median(a.value / b.value for a, b in matched or pairs),
                 len(matched), len(pairs))
