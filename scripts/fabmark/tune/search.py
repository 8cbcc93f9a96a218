"""Searching the variables that can change on a live connection, one at a time."""

import itertools
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from .rig import DEFAULTS, WIDEST, Environment, Rig, Settings, Survey
from .samples import Sample, median_gain, pair_up

# None is the program's default. The variables that matter most come first.
CHOICES: dict[str, list[str | None]] = {
    "window": ["1", "4", "16", "64", "256", "1024", "4096"],
    "poll-rest": [None, "0", "300", "1000", "3000", "30000"],
    "inject": [None, "0"],
    "use-fi-more": [None, "on"],
    "cq-batch": [None, "1", "8", "256"],
}
MOST_IN_FLIGHT = 64 << 20  # more would not help, and each pass lasts at least a window
# Over sockets, small transfers merge into large packets while the receiver rests. Neither the
# wide window nor the long rest does it alone.
LONG_RESTS = {1024: (30_000, 100_000, 300_000), 4096: (100_000, 300_000)}
LONGEST_REST = 1_000_000
MERGED_UP_TO = 16 << 10
# The closing check rests once for every lap of the slots.
MOST_REST_IN_CHECK = 50_000_000
# After each round of a race, those this far behind the leader drop out.
MARGINS = (1.12, 1.06, 1.04, 1.03, 1.02, 1.0)
CLEAR_LEAD = 1.1
# The gain that a change needs. Noise would otherwise pile up settings that do nothing.
TO_CHANGE, TO_SIMPLIFY = 1.025, 0.99


@dataclass
class Plan:
    environment: Environment = ()
    settings: dict[int, Settings] = field(default_factory=dict)  # by size


def searchable(survey: Survey) -> list[str]:
    # A wider window would turn a latency into a rate.
    is_single = survey.is_latency and survey.result["window"] == 1
    return [name for name in CHOICES if survey.is_free(name)
            and (name == "inject" or not is_single)]


def changed(settings: Settings, name: str, value: str | None) -> Settings:
    others = {item for item in settings if item[0] != name}
    return frozenset(others if value is None else others | {(name, value)})


def slices(sizes: list[int], deadline: float) -> Iterator[tuple[int, float]]:
    """Each size with its own deadline. What one leaves unused goes to the rest."""
    for done, size in enumerate(sizes):
        now = time.monotonic()
        yield size, now + (deadline - now) / (len(sizes) - done)


class SizeSearch:
    def __init__(self, rig: Rig, environment: Environment, size: int, deadline: float,
                 start: Settings) -> None:
        self.rig, self.environment, self.size, self.deadline = rig, environment, size, deadline
        self.best = start
        self.injects = True

    def race(self, candidates: Iterable[Settings]) -> bool:
        """Measures them in turn with the best so far. Returns whether one replaced it."""
        holder = self.best
        running = [each for each in dict.fromkeys(candidates) if each != holder]
        samples: dict[Settings, list[Sample]] = {each: [] for each in (holder, *running)}
        scores: dict[Settings, float] = {}
        for number, margin in enumerate(MARGINS):
            if not running:
                break
            entrants = [*running[:len(running) // 2], holder, *running[len(running) // 2:]]
            for each in entrants[::-1 if number % 2 else 1]:
                if sample := self.rig.measure(self.environment, self.size, each):
                    samples[each].append(sample)
                elif each == holder:
                    self.best = DEFAULTS
                    return holder != DEFAULTS
                else:
                    running.remove(each)
            self.injects = "inject" in samples[holder][-1].call
            pairs = {each: pair_up(samples[holder], samples[each]) for each in running}
            scores = {each: median_gain(pairs[each])
                      / (TO_SIMPLIFY if each < holder else TO_CHANGE)
                      for each in running if pairs[each]}
            lead = max([1.0, *scores.values()])
            running = [each for each in running if scores.get(each, lead) * margin >= lead]
            is_clear = len(running) == 1 and lead > CLEAR_LEAD
            if number and (is_clear or time.monotonic() > self.deadline):
                break
        self.best = max([holder, *running], key=lambda each: scores.get(each, each == holder))
        return self.best != holder

    @property
    def window(self) -> int:
        return int(dict(self.best).get("window", self.rig.survey.result["settings"]["window"]))

    def windows(self, values: Iterable[int]) -> list[str | None]:
        usual = self.rig.survey.result["settings"]["window"]
        widest = max(usual, min(WIDEST, MOST_IN_FLIGHT // max(1, self.size)))
        return [None if value == usual else str(value) for value in values if 1 <= value <= widest]

    def neighbours(self, name: str) -> list[str | None]:
        if name == "window":
            return self.windows([self.window // 2, self.window * 2])
        rest = int(dict(self.best).get(name, 0)) if name == "poll-rest" else 0
        return [str(value) for value in (rest // 2, rest * 2) if 0 < value <= LONGEST_REST]

    def leaps(self) -> list[Settings]:
        survey = self.rig.survey
        if self.size > MERGED_UP_TO or not {"tcp", "net"} & set(survey.provider.split(";")):
            return []
        return [changed(changed(self.best, "window", str(window)), "poll-rest", str(rest))
                for window, rests in LONG_RESTS.items() for rest in rests
                if survey.is_free("window")
                and window // survey.result["slots"] * rest <= MOST_REST_IN_CHECK]

    def vary(self, name: str) -> bool:
        values = CHOICES[name]
        if name == "inject" and not self.injects and "inject" not in dict(self.best):
            return False
        if name == "window":
            # With a knob that holds messages back, each narrow window would cost a stall.
            narrowest = self.window // 4 if self.environment else 1
            values = self.windows(int(value) for value in values
                                  if value and int(value) >= narrowest)
        has_changed = self.race([*(changed(self.best, name, value) for value in values),
                                 *(self.leaps() if name == "poll-rest" else ())])
        if time.monotonic() < self.deadline:
            has_changed |= self.race([changed(self.best, name, value)
                                      for value in self.neighbours(name)])
        return has_changed

    def descend(self, names: list[str]) -> None:
        """Goes round the variables until none has anything to add, three times at most."""
        settled = 0
        for name in itertools.islice(itertools.cycle(names), 3 * len(names)):
            settled = 1 if self.vary(name) else settled + 1
            if settled == len(names) or time.monotonic() > self.deadline:
                break


def search(rig: Rig, start: Plan, environment: Environment, deadline: float) -> Plan:
    """What won at the size below is the first thing to try."""
    plan, below = Plan(environment), DEFAULTS
    for size, until in slices(sorted(start.settings), deadline):
        each = SizeSearch(rig, environment, size, until, start.settings[size])
        each.race([below])
        each.descend(searchable(rig.survey))
        plan.settings[size] = below = each.best
    return plan


def between(low: int, high: int) -> int | None:
    """Near their geometric mean, and a multiple of `low`, as atomics need whole elements."""
    return low << (high // low).bit_length() // 2 if low and high >= 3 * low else None


def fill_gaps(rig: Rig, plan: Plan, deadline: float) -> None:
    """Finds out which side's settings hold halfway between two sizes that differ."""
    gaps = {middle: (plan.settings[low], plan.settings[high])
            for low, high in itertools.pairwise(sorted(plan.settings))
            if plan.settings[low] != plan.settings[high] and (middle := between(low, high))}
    for size, until in slices(list(gaps), deadline):
        each = SizeSearch(rig, plan.environment, size, until, gaps[size][1])
        each.race([gaps[size][0], DEFAULTS])
        if time.monotonic() < until:
            each.descend(searchable(rig.survey))
        plan.settings[size] = each.best
