"""Running one suite without a bug, and then against each."""

import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from contenders import Outcome, Suite
from fabmark.conform.sets import Test


@dataclass(frozen=True)
class Control:
    """A test's run without a bug."""
    test: Test
    outcome: Outcome
    seconds: float
    reached: set[str]  # the bugs that would have changed it


@dataclass(frozen=True)
class Catch:
    test: Test
    case: str
    reason: str
    hung: bool


def run_control(suite: Suite, library: Path, test: Test) -> Control:
    with tempfile.NamedTemporaryFile("r", prefix="fabmark-reach-") as reach:
        began = time.monotonic()
        outcome = suite.run(test, {"LD_PRELOAD": str(library), "STRICT_BUG": "none",
                                   "STRICT_REACH": reach.name}, None)
        return Control(test, outcome, time.monotonic() - began, set(reach.read().split()))


def candidates(controls: list[Control], bug: str) -> list[Control]:
    """The tests that can tell: the complex set last, benchmarks before it, the quickest first."""
    return sorted((each for each in controls if each.outcome.passed and bug in each.reached),
                  key=lambda each: (each.test.set == "complex", each.test.is_benchmark,
                                    each.seconds))


def failures(suite: Suite, library: Path, control: Control, bug: str) -> list[Catch]:
    outcome = suite.run(control.test, {"LD_PRELOAD": str(library), "STRICT_BUG": bug},
                        control.seconds)
    # The wrapper mends some bugs of the provider, and a case that is flagged as mended can tell.
    # One that is listed only now has met a known failure that comes and goes.
    telling = control.outcome.passed - (outcome.listed - control.outcome.listed)
    return [Catch(control.test, case, reason, case in outcome.hung)
            for case, reason in outcome.failed.items() if case in telling]


def try_test(suite: Suite, library: Path, control: Control, bug: str) -> Catch | None:
    catches = failures(suite, library, control, bug)
    if catches and all(catch.hung for catch in catches):
        # A busy machine can look like a hang, but hardly twice in one case.
        cases = {catch.case for catch in catches}
        catches = [each for each in failures(suite, library, control, bug) if each.case in cases]
    return min(catches, key=lambda catch: catch.hung) if catches else None


def hunt(suite: Suite, library: Path, controls: list[Control], bug: str) -> Catch | None:
    """The first test that passes without the bug and fails with it."""
    catches = (try_test(suite, library, control, bug) for control in candidates(controls, bug))
    return next(filter(None, catches), None)
