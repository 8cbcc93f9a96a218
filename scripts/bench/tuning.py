"""Check `fabmark tune` against its targets, and print Markdown tables.

Each case is tuned afresh, and the two files are then judged by runs that the tuner had no part in.
The exit status is 1 if a run failed, but not if a target was missed.
"""

import argparse
import itertools
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import host
import sampling
import tools
from cases import WINDOW, Case
from host import Refusal, Setup
from pair import RunFailed
from report import Report, Table

MOST_SECONDS = 60
SCRIPT_SECONDS = 290
NOISE = 0.98  # the same settings, run twice, differ by this much in the median
SHARE_OF_EXHAUSTIVE = 0.95
TIMES_FABTESTS = 2
FINALISTS = 3
SMALL = (64, 256, 1024, 4096)
# None is the default.
GRID = {"window": (2, 16, 64, 256, 1024, 4096), "inject": (None, 0), "use-fi-more": (None, "on"),
        "cq-batch": (None, 4), "poll-rest": (None, 0, 700, 3000, 100000)}


@dataclass(frozen=True)
class Job:
    case: Case  # with sizes, if the tuner is to be given them
    untried: tuple[int, ...]  # searched exhaustively
    more_untried: tuple[int, ...] = ()
    against_fabtests: bool = False


JOBS = [
    Job(Case("t", "fi_rma_bw", "shm", "-o write"), (100, 3000), (10000, 100000)),
    Job(Case("t", "fi_rma_bw", "tcp", "-o write"), (700,), (10000, 100000)),
    Job(Case("t", "fi_rma_bw", "tcp", "-o writedata", SMALL), (3000,), (100,), True),
    # With a window of slots, where fabtests has the easier work of one buffer.
    Job(Case("t", "fi_rdm_tagged_bw", "tcp", "", SMALL), (100,), (3000,), True),
]


class Tuned:
    """The outcome of one run of the tuner."""

    def __init__(self, setup: Setup, job: Job, stem: Path) -> None:
        self.setup, self.case, self.rules = setup, job.case, f"{stem}.rules"
        self.program = tools.suites(setup, job.case)["fabmark"]
        self.words = ["-p", job.case.provider, *job.case.flags.split()]
        # Four sizes need less than the default budget, and this script has five minutes.
        narrow = ["-S", f"l:{','.join(map(str, SMALL))}", "--budget", "25"] * job.against_fabtests
        began = time.monotonic()
        output([str(self.program.parent / "fabmark"), "tune", self.program.name, *self.words,
                *narrow, "--output", str(stem)])
        self.seconds = time.monotonic() - began
        listing = output(["sh", "-c", '. "$0" && env', f"{stem}.env"])
        self.environment = dict(re.findall(r"^(FI_\w+)=(.*)", listing, re.MULTILINE))

    def timer(self, size: int, flags: str, environment: dict[str, str]) -> tools.Timer:
        def run() -> float:
            launch = tools.suite_launch(self.setup, "fabmark", self.case, size,
                                        f"--duration {self.setup.seconds} {flags}")
            return tools.read(replace(launch, environment=environment),
                              partial(tools.parse_fabmark, size))
        return run

    def exhaustive(self, size: int) -> list[str]:
        """The options of the fastest few of the whole grid, at each distance that was seen."""
        script = "".join(
            "".join(f"unset {name}\n" for name in reversed(GRID))
            + "".join(f"set {name} {value}\n" for name, value in zip(GRID, values)
                      if value is not None) + "run\n"
            for values in itertools.product(*GRID.values())
            # A knob may hold small messages back, which makes the other windows take minutes.
            if not self.environment or values[0] in (64, 256, 1024))
        slots = ["--slots", str(WINDOW)]
        printed = output([str(self.program), *self.words, *slots, "-S", str(size), "--samples", "2",
                          "-W", "4096", "--local", "--interactive", "--format", "json"],
                         script, self.environment)
        results = [each for each in map(json.loads, printed.splitlines()) if "mb_per_s" in each]
        results.sort(key=lambda each: -float(each["mb_per_s"]))
        finalists: list[dict[str, Any]] = []
        for result in results:
            if result["core_distance_ns"] and sum(
                    sampling.alike(result["core_distance_ns"], other["core_distance_ns"])
                    for other in finalists) < FINALISTS:
                finalists.append(result)
        return [" ".join([*slots, *(f"--{name}={'on' if value is True else value}"
                                    for name, value in result["settings"].items()
                                    if name in GRID and value is not None and value is not False)])
                for result in (finalists or results)[:2 * FINALISTS]]


def output(command: list[str], text: str = "", environment: dict[str, str] | None = None) -> str:
    done = subprocess.run(command, input=text, capture_output=True, text=True,
                          env={**os.environ, **(environment or {})})
    if done.returncode:
        raise RunFailed(f"`{' '.join(command)}` failed: {done.stderr[-300:]}")
    return done.stdout


def judge_size(tuned: Tuned, job: Job, size: int, table: Table, report: Report) -> None:
    setup = tuned.setup
    timers = {"tuned": tuned.timer(size, f"--rules {tuned.rules}", tuned.environment),
              "defaults": tuned.timer(size, "", {})}
    if job.against_fabtests and setup.fabtests:
        timers["fabtests"] = tools.timers(setup, job.case, size)["fabtests"]
    finalists = tuned.exhaustive(size) if size in job.untried else []
    timers.update({flags: tuned.timer(size, flags, tuned.environment) for flags in finalists})
    *_, usec = sampling.rounds(setup, timers, setup.rounds, report.fail)
    if usec.keys() != timers.keys():
        return
    ratios = {name: sampling.ratio(usec[name], usec["tuned"]) for name in timers}
    row = {"bytes": str(size), "tried": "no" if size in job.untried + job.more_untried else "yes"}
    targets = [("defaults", "defaults", NOISE), ("fabtests", "fabtests", TIMES_FABTESTS)]
    if finalists:
        best = min(finalists, key=lambda flags: ratios[flags].median)
        targets.append(("exhaustive", best, SHARE_OF_EXHAUSTIVE))
        report.say(f"The exhaustive search's best at {size} bytes: `{best}`")
    for title, name, least in targets:
        if name in ratios:
            row[f"tuned/{title}"] = table.ratio_cell(ratios[name])
            row[f"at least {least:g}"] = report.verdict(ratios[name].median >= least)
    table.rows.append(row)


def judge(setup: Setup, job: Job, report: Report) -> None:
    report.say(f"## `{job.case.name}`")
    with tempfile.TemporaryDirectory() as folder:
        tuned = Tuned(setup, job, Path(folder, "tuned"))
        report.say(f"Tuning took {tuned.seconds:.1f} s; under {MOST_SECONDS} s: "
                   f"{report.verdict(tuned.seconds < MOST_SECONDS)}.")
        report.say(f"```\n{Path(tuned.rules).read_text()}```")
        table = Table("Ratios of rates")
        tried = SMALL if job.against_fabtests else (64, 1024, 4096, 65536, 1048576)
        for size in sorted(tried + job.untried + job.more_untried):
            judge_size(tuned, job, size, table, report)
        report.show(table)


def give_up(*_: object) -> None:
    raise Refusal(f"stopped after {SCRIPT_SECONDS} s; use an idle machine, or --only")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--bin", type=Path, metavar="DIR", required=True, help="fabmark's programs")
    add("--bare", type=Path, metavar="FILE", required=True, help="the bare_loop program")
    add("--fabtests", type=Path, metavar="DIR", default=os.environ.get("FABTESTS_BIN"),
        help="fabtests' programs (default: $FABTESTS_BIN)")
    add("--only", metavar="TEXT", default="", help="cases whose title holds this, as 'shm' does")
    arguments, report = parser.parse_args(), Report()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        setup = Setup(arguments.bin.resolve(), arguments.fabtests, arguments.bare.resolve(), None,
                      None, host.two_cpus(), rounds=5, seconds=0.04)
        jobs = [job for job in JOBS if arguments.only in job.case.name + " "]
        if len({host.libfabric_of(path) for job in jobs
                for path in tools.suites(setup, job.case).values()}) != 1:
            raise Refusal("no case matches, or the programs do not share one libfabric")
        host.isolate()
        signal.signal(signal.SIGALRM, give_up)
        signal.alarm(SCRIPT_SECONDS)
        report.say("# fabmark tune")
        for job in jobs:
            judge(setup, job, report)
    except (Refusal, RunFailed, OSError) as error:
        print(f"tuning: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    report.say(f"Targets met: {report.met} of {report.met + report.missed}.")
    return 1 if report.failures else 0


if __name__ == "__main__":
    sys.exit(main())
