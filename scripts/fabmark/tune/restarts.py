"""What needs fresh processes: choosing the provider's knobs, and confirming every gain."""

import collections
import statistics
import time
from dataclasses import dataclass

from .knobs import Knob
from .rig import DEFAULTS, Environment, Rig, Settings, spell_size
from .samples import (LEAST_KEPT, Pair, Sample, holds, is_gain, is_loss, median_gain, mostly,
                      pair_up)
from .search import Plan

PROBES = 4
# The mean gain that a knob needs after each round, to go on and in the end to be taken.
HURDLES = (1.0, 1.02, 1.03)
HOPELESS = 0.5
LEAST_OF_KNOB = 0.9  # at any size; lenient, as few runs are noisy and confirmation is to come
FEWEST_ROUNDS, MOST_ROUNDS = 5, 16


def spread(sizes: list[int], count: int) -> list[int]:
    return sorted({sizes[round(i * (len(sizes) - 1) / (count - 1))] for i in range(count)})


class Trials:
    """The samples so far."""

    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self.samples: dict[tuple[Environment, int, Settings], list[Sample]] = (
            collections.defaultdict(list))

    def add(self, environment: Environment, size: int, settings: Settings) -> bool:
        if sample := self.rig.measure(environment, size, settings):
            self.samples[environment, size, settings].append(sample)
        return sample is not None

    def pairs(self, size: int, old: tuple[Environment, Settings],
              new: tuple[Environment, Settings]) -> list[Pair]:
        return pair_up(self.samples[old[0], size, old[1]], self.samples[new[0], size, new[1]])


class KnobSearch:
    """Adds one knob at a time to those that were taken."""

    def __init__(self, rig: Rig, plan: Plan) -> None:
        self.rig, self.trials = rig, Trials(rig)
        self.probes = {size: plan.settings[size] for size in spread(sorted(plan.settings), PROBES)}
        self.taken: Environment = ()

    def pairs(self, size: int, old: Environment, new: Environment) -> list[Pair]:
        return self.trials.pairs(size, (old, self.probes[size]), (new, self.probes[size]))

    def run(self, environment: Environment) -> bool:
        self.rig.restart()
        for size, settings in self.probes.items():
            if not self.trials.add(environment, size, settings):
                return False
            if median_gain(self.pairs(size, self.taken, environment)) < HOPELESS:
                break
        return True

    def judge(self, knob: Knob) -> str:
        environment = (*self.taken, knob)
        for number, hurdle in enumerate(HURDLES):
            if number or not self.trials.samples:
                self.run(self.taken)
            if not self.run(environment):
                return "left out, as it failed"
            gains = {size: median_gain(pairs) for size in self.probes
                     if (pairs := self.pairs(size, self.taken, environment))}
            if not gains:
                continue
            if statistics.geometric_mean(gains.values()) < hurdle and (
                    number or max(gains.values()) < 1.1 or min(gains.values()) < HOPELESS):
                break
        else:
            if not gains:
                return "left out, as no two runs had the cores equally far apart"
            if all(median_gain(self.pairs(size, (), environment)) > LEAST_OF_KNOB
                   for size in self.probes):
                self.taken = environment
        best, worst = max(gains, key=gains.__getitem__), min(gains, key=gains.__getitem__)
        figures = ", ".join(f"{gains[size]:.2f}x at {spell_size(size)}"
                            for size in dict.fromkeys((best, worst)))
        if self.taken == environment:
            return f"promising (roughly {figures})"
        is_mixed = gains[best] > 1.3 and gains[worst] <= LEAST_OF_KNOB
        hint = "; it may pay if -S names fewer sizes" * is_mixed
        return f"left out (roughly {figures}){hint}"

    def choose(self, deadline: float) -> Environment:
        for number, knob in enumerate(self.rig.survey.knobs):
            if any(knob.name == other.name for other in self.taken):
                continue
            is_late = number and time.monotonic() > deadline
            verdict = "not tried, for lack of time; see --budget" if is_late else self.judge(knob)
            self.rig.console.show([f"  {knob}: {verdict}"])
        return self.taken


@dataclass(frozen=True)
class Finding:
    size: int
    settings: Settings
    pairs: list[Pair]  # the defaults against the result


@dataclass(frozen=True)
class Outcome:
    environment: Environment
    findings: list[Finding]  # by size


class Confirmation:
    """Uses none of the search's samples: a winner was chosen partly for its luck.
    `plain` is the plan without knobs, which stands if those of `tuned` do not hold."""

    def __init__(self, rig: Rig, plain: Plan, tuned: Plan) -> None:
        self.rig, self.trials = rig, Trials(rig)
        self.sizes = sorted(tuned.settings)
        self.knobs = tuned.environment
        self.candidates = {(): {size: plain.settings[min(s for s in plain.settings if s >= size)]
                                for size in self.sizes}, self.knobs: tuned.settings}

    def rule_pairs(self, environment: Environment, size: int) -> list[Pair]:
        return self.trials.pairs(size, (environment, DEFAULTS),
                                 (environment, self.candidates[environment][size]))

    def kept(self, environment: Environment, size: int) -> tuple[Environment, Settings]:
        settings = self.candidates[environment][size]
        is_sound = (environment, size, settings) not in self.rig.failed
        return environment, (settings if is_sound and holds(self.rule_pairs(environment, size))
                             else DEFAULTS)

    def against_defaults(self, environment: Environment, size: int) -> list[Pair]:
        return self.trials.pairs(size, ((), DEFAULTS), self.kept(environment, size))

    def knob_gains(self) -> list[float]:
        """For each round, the mean over the sizes."""
        columns = [self.trials.pairs(size, self.kept((), size), self.kept(self.knobs, size))
                   for size in self.sizes]
        rows = ([column[number].gain for column in columns if number < len(column)]
                for number in range(MOST_ROUNDS))
        return [statistics.geometric_mean(row) for row in rows if 2 * len(row) > len(columns)]

    def objection(self) -> str | None:
        """Why the knobs cannot be kept."""
        for size in self.sizes:
            pairs = self.against_defaults(self.knobs, size)
            if (self.knobs, size, DEFAULTS) in self.rig.failed:
                return f"it failed at size {spell_size(size)}"
            if not pairs:
                return f"no two runs at size {spell_size(size)} had the cores equally far apart"
            if is_loss(pairs):
                return f"{median_gain(pairs):.2f}x the defaults at size {spell_size(size)}"
        return None if is_gain(self.knob_gains()) else "its gain did not repeat"

    def is_open(self, size: int) -> bool:
        """Whether more rounds could change what is kept for this size."""
        environment = self.knobs if self.knobs and not self.objection() else ()
        for each in {environment, self.knobs}:
            pairs = self.rule_pairs(each, size)
            if self.candidates[each][size] != self.kept(each, size)[1] and median_gain(pairs) >= 1:
                return True
        if not self.knobs:
            return False
        gains, pairs = self.knob_gains(), self.against_defaults(self.knobs, size)
        if not is_gain(gains):
            return not gains or statistics.median(gains) > 1
        is_clear = (mostly([pair.gain > LEAST_KEPT for pair in pairs]) and not is_loss(pairs)
                    or mostly([pair.gain < LEAST_KEPT for pair in pairs]))
        return not is_clear

    def round(self, sizes: list[int], step: int) -> None:
        for environment in list(self.candidates)[::step]:
            self.rig.restart()
            for size in sizes:
                for settings in list(dict.fromkeys(
                        [DEFAULTS, self.candidates[environment][size]]))[::step]:
                    self.trials.add(environment, size, settings)

    def conclude(self, deadline: float) -> Outcome:
        sizes, lasted = self.sizes, 0.0
        for number in range(MOST_ROUNDS):
            began = time.monotonic()
            if number >= FEWEST_ROUNDS:
                sizes = [size for size in self.sizes if self.is_open(size)]
                if not sizes or began + lasted > deadline:
                    break
            self.rig.stage = f"confirming, round {number + 1}"
            self.round(sizes, -1 if number % 2 else 1)
            lasted = time.monotonic() - began
        environment = self.knobs
        if environment and (why := self.objection()):
            self.rig.console.show([f"  {' '.join(map(str, environment))}: left out: {why}"])
            environment = ()
        return Outcome(environment, [
            Finding(size, self.kept(environment, size)[1], self.against_defaults(environment, size))
            for size in self.sizes])
