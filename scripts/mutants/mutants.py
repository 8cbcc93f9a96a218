"""Score fabmark's conformance tests, and fabtests', against the test provider's planted bugs.

It needs a network of its own; `make mutants` gives it one. The exit status is 1 if fabmark
misses a bug.
"""

import argparse
import os
import re
import sys
import time
from functools import partial
from pathlib import Path

from contenders import Fabmark, Fabtests, Suite
from fabmark.conform import sets
from fabmark.errors import Error, Interrupted
from fabmark.launcher import Launcher
from hunt import Catch, Control, candidates, hunt, run_control

LIST = Path(__file__).resolve().parents[2] / "tests/strict/bugs.def"


def parse_arguments() -> argparse.Namespace:
    bugs = re.findall(r"^BUG\((\w+)\)", LIST.read_text(), re.MULTILINE)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bugs", nargs="*", metavar="BUG", help="the default is all of them")
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build directory")
    parser.add_argument("--only", choices=("fabmark", "fabtests"), help="leave the other out")
    parser.add_argument("--provider", default="tcp", help="the provider to wrap (tcp)")
    parser.add_argument("--sets", default="quick,complex" if "complex" in sets.SETS else "quick",
                        help="fabmark's sets (%(default)s)")
    parser.add_argument("--timeout", type=float, default=2, metavar="SECONDS",
                        help="how long without progress is a hang (2)")
    arguments = parser.parse_args()
    arguments.fabtests = os.environ.get("FABTESTS_BIN")
    if arguments.only == "fabtests" and not arguments.fabtests:
        parser.error("--only fabtests needs FABTESTS_BIN, the directory of its programs")
    if unknown := [bug for bug in arguments.bugs if bug not in bugs]:
        parser.error(f"no bug is called {unknown[0]!r}; there are {', '.join(bugs)}")
    arguments.bugs = list(dict.fromkeys(arguments.bugs)) or bugs
    return arguments


def show_controls(suite: Suite, controls: list[Control]) -> None:
    passing = sum(bool(each.outcome.passed) for each in controls)
    print(f"\n{suite.name}: without a bug, {passing} of {len(controls)} tests have a case "
          f"that passes ({sum(each.seconds for each in controls):.0f} s in all)")
    for each in controls:
        if cases := sorted(each.outcome.failed.keys() - each.outcome.listed):
            bare = suite.run(each.test, {}, each.seconds).failed
            for case in cases:
                when = "without the wrapper too" if case in bare else "ONLY UNDER THE WRAPPER"
                print(f"  fails {when}: {each.test.name}, {case}: {each.outcome.failed[case]}")


def describe(catch: Catch | None, tried: int) -> str:
    if not catch:
        return "MISSED  " + (f"tests that reach it and pass: {tried}" if tried else
                             "no test reaches it")
    verdict = "hang" if catch.hung else "caught"
    return f"{verdict:<8}{catch.test.name}, {catch.case}: {catch.reason}"


def score(launcher: Launcher, suite: Suite, library: Path, bugs: list[str]) -> tuple[int, str]:
    """Prints a line for each bug. Returns how many were caught, and the summary."""
    began = time.monotonic()
    controls = list(launcher.each(partial(run_control, suite, library), suite.tests, suite.jobs))
    show_controls(suite, controls)
    caught = []
    for bug, catch in zip(bugs, launcher.each(partial(hunt, suite, library, controls), bugs,
                                              suite.jobs)):
        print(f"{bug:<24}{describe(catch, len(candidates(controls, bug)))}", flush=True)
        caught += [catch] if catch else []
    quick = sum(catch.test.set != "complex" for catch in caught)
    return len(caught), (
        f"{suite.name} catches {len(caught)} of {len(bugs)}: {quick} without the complex set, "
        f"{sum(catch.hung for catch in caught)} as a hang ({time.monotonic() - began:.0f} s)")


def main() -> int:
    arguments = parse_arguments()
    build = arguments.build.resolve()
    library = build / "tests/libstrict.so"
    if not library.exists():
        raise SystemExit(f"mutants: {library} is not built")
    with Launcher() as launcher:
        suites: list[Suite] = [Fabmark(launcher, build / "bin", arguments.provider,
                                       arguments.timeout, arguments.sets.split(","),
                                       len(os.sched_getaffinity(0)))]
        if arguments.fabtests:
            suites.append(Fabtests(launcher, Path(arguments.fabtests), arguments.provider,
                                   arguments.timeout))
        scores = {suite.name: score(launcher, suite, library, arguments.bugs)
                  for suite in suites if arguments.only in (None, suite.name)}
    print("", *(summary for _, summary in scores.values()), sep="\n")
    return int("fabmark" in scores and scores["fabmark"][0] < len(arguments.bugs))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Error as error:
        sys.exit(f"mutants: {error}")
    except Interrupted as interruption:
        sys.exit(128 + interruption.signal)
