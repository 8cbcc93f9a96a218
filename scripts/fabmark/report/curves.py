"""Arranging points: a test is one kind of work, and has a curve over sizes for each set-up."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from ..results import INCIDENTAL, Point, Process, Results, number, table
from ..results_yaml import Record
from . import words

Item = TypeVar("Item")

OPERATIONS = {"msg": "Message", "tagged": "Tagged message", "write": "RMA write",
              "writedata": "RMA write with data", "read": "RMA read", "base": "Atomic",
              "fetch": "Fetching atomic", "compare": "Comparing atomic",
              "fresh": "Fresh", "cached": "Cached"}
DIRECTIONS = {"uni": "one-way", "bi": "two-way", "alternate": "alternating directions"}
# These time something other than a transfer's way to its peer.
TIMINGS = {"fi_mr_perf": "registration time", "fi_rma_tx_completion": "time to local completion",
           "fi_multinode_coll": "time"}
KINDS = ("latency", "bandwidth", "multinode", "timing")  # in the order of the page


def grouped(things: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for thing in things:
        groups[key(thing)].append(thing)
    return list(groups.values())


def differing(records: Sequence[Record]) -> list[str]:
    names = dict.fromkeys(name for record in records for name in record)
    return [name for name in names
            if any(record.get(name) != records[0].get(name) for record in records)]


def size_of(point: Point) -> float:
    return max(0.0, number(point.work["size"]) or 0.0)


class Work(NamedTuple):
    kind: str
    name: str
    program: str
    op: str
    direction: str
    client_memory: str
    server_memory: str
    pattern: str
    ranks: str

    def title(self) -> str:
        noun = TIMINGS.get(self.program, "latency" if self.kind == "latency" else "bandwidth")
        operation = OPERATIONS.get(self.op, self.op.replace("_", " ").capitalize())
        parts = [f"{operation} {noun}".strip()]
        if self.pattern not in ("", self.op):
            parts.append(self.pattern.replace("_", " "))
        if self.ranks:
            parts.append(f"{self.ranks} ranks")
        if self.kind == "bandwidth" and self.direction:
            parts.append(DIRECTIONS.get(self.direction, self.direction))
        if {self.client_memory, self.server_memory} - {"", "host"}:
            parts.append(f"client {self.client_memory}, server {self.server_memory}")
        return ", ".join(parts)


def work_of(point: Point) -> Work:
    result = point.samples[0][1]
    is_timed = result.get("p50_usec") is not None and point.program != "fi_rma_scatter"
    kind = ("timing" if point.program in TIMINGS else "multinode" if point.work["pattern"]
            else "latency" if is_timed or point.work["direction"] == "pingpong" else "bandwidth")
    return Work(kind, point.name, point.program,
                *(str(point.work[name] or "") for name in Work._fields[3:]))


@dataclass(eq=False)
class Curve:
    variant: str
    setup: Record
    points: list[Point]  # one for each size, rising
    label: str = ""  # the variant, and what tells this from its other curves in the test

    @functools.cached_property
    def processes(self) -> list[Process]:
        return list(dict.fromkeys(p for point in self.points for p, _ in point.samples))

    def values_of(self, name: str) -> str:
        """A field of the work, which may change with size."""
        return words.listing((words.UNKNOWN if point.work[name] is None else str(point.work[name])
                              for point in self.points), 3)


@dataclass(eq=False)
class Test:
    work: Work
    curves: list[Curve]
    title: str = ""

    @property
    def is_timed(self) -> bool:
        return self.work.kind in ("latency", "timing")

    @functools.cached_property
    def has_one_size(self) -> bool:
        return len({size_of(point) for curve in self.curves for point in curve.points}) == 1

    @property
    def is_two_way(self) -> bool:
        return self.work.direction in ("bi", "alternate") and self.work.kind == "bandwidth"

    @property
    def is_round_trip(self) -> bool:
        """Then a time is half a round trip. A read needs no answer from the peer's program."""
        return self.work.direction == "pingpong" and self.work.op != "read"


def process_setup(process: Process) -> Record:
    asked = table(process.run.get("variables"))
    return {"window": asked.get("window"), "slots": asked.get("slots"), **process.variables,
            **process.system}


def point_setup(point: Point) -> Record:
    settings = table(point.samples[0][1].get("settings"))
    return {**{name: value for name, value in settings.items() if name not in INCIDENTAL},
            **point.varied, "window": point.work["window"], "slots": point.work["slots"]}


def curves_of(variant: str, points: list[Point]) -> Iterable[Curve]:
    """A setting that follows the size stays in one curve; one that was swept makes several."""
    spell = functools.cache(lambda process: repr(sorted(process_setup(process).items())))
    fixed = ("provider", "threads", "verified")
    for alike in grouped(points, lambda p: (spell(p.process), *(str(p.work[n]) for n in fixed))):
        setup = {**{name: alike[0].work[name] for name in fixed},
                 **process_setup(alike[0].process)}
        swept = list(dict.fromkeys(name for rivals in grouped(alike, size_of) if len(rivals) > 1
                                   for name in differing([point_setup(p) for p in rivals])))

        def own(point: Point) -> Record:
            values = point_setup(point) if swept else {}
            return {name: values.get(name) for name in swept}

        for line in grouped(alike, lambda point: repr(own(point))):
            yield Curve(variant, setup | own(line[0]), sorted(line, key=size_of))


def label(curves: list[Curve]) -> None:
    names = differing([curve.setup for curve in curves])
    for curve in curves:
        facts = {name: words.setting(curve.setup.get(name)) for name in names}
        for name in names:
            side, _, fact = name.partition(" ")
            if side == "client" and facts[name] == facts.get(f"server {fact}"):
                facts[fact] = facts.pop(name)
                del facts[f"server {fact}"]
        curve.label = ", ".join([curve.variant, *(f"{n}={v}" for n, v in facts.items())])


def variant_of(source: str, process: Process, provider: object = None) -> str:
    return ": ".join(filter(None, [source, process.variant])) or str(
        provider or process.run.get("provider") or "unknown provider")


@dataclass
class Study:
    """Everything that was read, by the label of its source."""
    sources: Mapping[str, Results]
    tests: list[Test] = field(init=False)

    def __post_init__(self) -> None:
        found: dict[Work, dict[str, list[Point]]] = defaultdict(lambda: defaultdict(list))
        for source, results in self.sources.items():
            for point in results.points:
                variant = variant_of(source, point.process, point.work["provider"])
                found[work_of(point)][variant].append(point)
        self.tests = [Test(work, [], work.title())
                      for work in sorted(found, key=lambda work: KINDS.index(work.kind))]
        for test in self.tests:
            for variant, points in found[test.work].items():
                label(curves := list(curves_of(variant, points)))
                test.curves += curves
        for detail in ("program", "name"):
            for namesakes in grouped(self.tests, lambda test: test.title):
                if len({getattr(test.work, detail) for test in namesakes}) > 1:
                    for test in (test for test in namesakes if getattr(test.work, detail)):
                        test.title += f" ({getattr(test.work, detail)})"

    @functools.cached_property
    def curves(self) -> list[Curve]:
        return [curve for test in self.tests for curve in test.curves]

    @functools.cached_property
    def points(self) -> list[Point]:
        return [point for curve in self.curves for point in curve.points]

    @functools.cached_property
    def processes(self) -> list[tuple[str, Process]]:
        """Each with its variant, and with those that gave no result."""
        return [(variant_of(source, process), process)
                for source, results in self.sources.items() for process in results.processes]

    @functools.cached_property
    def variants(self) -> list[str]:
        return list(dict.fromkeys(curve.variant for curve in self.curves))

    @functools.cached_property
    def flags(self) -> Counter[str]:
        raised: Counter[str] = Counter()
        for point in self.points:
            raised.update(point.flags)
        return raised
