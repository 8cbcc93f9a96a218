"""Which old point goes with which new one, and how their set-ups differ."""

import functools
import json
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from .results import INCIDENTAL, Point, Process, number, table
from .results_yaml import Record

SIDES = ("client", "server")
# They are covered by other facts, or only name a file.
COVERED = ("device", "stage", "dmabuf", "rules")


class Difference(NamedTuple):
    name: str
    old: object
    new: object

    def __str__(self) -> str:
        def word(value: object) -> str:
            return "unset" if value is None else value if isinstance(value, str) \
                else json.dumps(value)
        return f"{self.name} {word(self.old)} -> {word(self.new)}"


def huge_pages_granted(process: Process) -> bool | None:
    hosts = [process.host(side) for side in SIDES]
    wanted, granted = ([number(host.get(key)) for host in hosts]
                       for key in ("buffer_bytes", "huge_page_bytes"))
    if None in wanted + granted or not any(wanted):
        return None
    return 2 * sum(filter(None, granted)) >= sum(filter(None, wanted))


@functools.cache
def process_setup(process: Process) -> Record:
    facts = {"same-host": process.run.get("same_host"),
             "huge-pages-granted": huge_pages_granted(process),
             **{f"{side}-cpu": process.host(side).get("cpu") for side in SIDES}}
    return {**{name: value for name, value in process.variables.items() if name not in COVERED},
            **{name: value for name, value in facts.items() if value is not None}}


@functools.cache
def setup(point: Point) -> Record:
    """What must agree for two points to be scored. What is not known is left out."""
    settings = table(point.samples[0][1].get("settings"))
    return {**process_setup(point.process),
            **{name: value for name, value in settings.items() if name not in INCIDENTAL},
            **{name.replace("_", "-"): value for name, value in point.work.items()
               if value is not None}}


@dataclass(frozen=True)
class Pair:
    old: Point | None
    new: Point | None

    @property
    def point(self) -> Point:
        either = self.new or self.old
        assert either
        return either


def setup_differences(old: Point, new: Point) -> list[Difference]:
    before, after = setup(old), setup(new)
    if before == after:
        return []
    found = [Difference(name, value, after[name]) for name, value in before.items()
             if name in after and value != after[name]]
    if any(each.name == "huge-pages" for each in found):
        found = [each for each in found if each.name != "huge-pages-granted"]
    if old.process.tool == new.process.tool == "fabmark":
        return found
    # A command line says "TCP" or "auto" where a record says "tcp;ofi_rxm", and "0" for [0].
    return [each for each in found if not is_respelt(each)]


def is_respelt(difference: Difference) -> bool:
    old, new = (str(value).lower().strip("[]").replace(" ", "") for value in difference[1:])
    if difference.name == "provider":
        return "auto" in (old, new) or old in new.split(";") or new in old.split(";")
    return old == new


@functools.cache
def system_differences(old: Process, new: Process) -> list[Difference]:
    """Versions, host names and environment: what a comparison is usually made to test."""
    names = {**old.system, **new.system} if old.tool == new.tool else ["tool"]
    return [Difference(name, old.system.get(name), new.system.get(name)) for name in names
            if old.system.get(name) != new.system.get(name)]


def spelt(record: Record) -> str:
    return repr(sorted(record.items()))


def fields(*names: str) -> Callable[[Point], object]:
    return lambda point: repr([setup(point).get(name) for name in names])


# From the closest match to the loosest. A loose match is shown, so that its differences are named.
LIKENESS: list[Callable[[Point], object]] = [
    lambda point: (point.name, spelt(setup(point)), spelt(point.process.system)),
    lambda point: (point.name, spelt(setup(point))),
    lambda point: spelt(setup(point)),
    lambda point: (point.name, spelt(point.work), spelt(point.varied)),
    fields("provider", "direction", "window", "slots", "huge-pages"),
    fields("direction", "window", "slots", "huge-pages"),
    fields("provider", "direction"),
    fields("direction"),
    fields(),
]


def pair_up(old: list[Point], new: list[Point]) -> Iterator[Pair]:
    """In the new points' order, and then the old ones that are left."""
    by_variant = any(len({point.variant for point in side}) > 1 for side in (old, new))

    def identity(point: Point) -> object:
        return (by_variant and point.variant, point.program, point.work["size"],
                str(point.work["op"]), str(point.work["pattern"]))

    partners: dict[Point, Point] = {}
    for likeness in LIKENESS:
        waiting: dict[object, deque[Point]] = defaultdict(deque)
        for point in old:
            waiting[identity(point), likeness(point)].append(point)
        for point in new:
            if point not in partners and (queue := waiting.get((identity(point), likeness(point)))):
                partners[point] = queue.popleft()
        taken = set(partners.values())
        old = [point for point in old if point not in taken]
    yield from (Pair(partners.get(point), point) for point in new)
    yield from (Pair(point, None) for point in old)
