"""Section d: what a user pays, in memory and in waiting, for a program's default sweep."""

import statistics
from functools import partial

import pair
import sampling
import tools
from cases import Case
from host import Setup
from report import Report, Table, digits

MOST_ROUNDS = 3  # a sweep takes seconds, and its memory does not vary
MIB = 1 << 20


def compare_case(setup: Setup, case: Case, memory: Table, wall: Table, report: Report) -> None:
    peaks: dict[str, int] = {}

    def sweep(suite: str) -> float:
        outcome = pair.run(tools.under_taskset(setup, tools.plain_launch(setup, suite, case)))
        peaks[suite] = max(peaks.get(suite, 0), outcome.peak_bytes)
        return outcome.seconds

    timers: dict[str, tools.Timer] = {s: partial(sweep, s) for s in tools.suites(setup, case)}
    *_, seconds = sampling.rounds(setup, timers, min(setup.rounds, MOST_ROUNDS), report.fail)
    memory_row, wall_row = {"case": f"`{case.name}`"}, {"case": f"`{case.name}`"}
    for suite, runs in seconds.items():
        memory_row[suite] = digits(peaks[suite] / MIB)
        wall_row[suite] = digits(statistics.median(run.value for run in runs))
    if len(seconds) == 2:
        memory_row |= report.at_most(peaks["fabmark"] / peaks["fabtests"], case.target)
        ratio = sampling.ratio(seconds["fabmark"], seconds["fabtests"])
        wall_row |= report.at_most(ratio.median, 1) | {"fabmark/fabtests": wall.ratio_cell(ratio)}
    memory.rows.append(memory_row)
    wall.rows.append(wall_row)
    report.record(case, 0, peak_bytes=peaks, seconds=seconds)


def compare(setup: Setup, cases: list[Case], report: Report) -> None:
    memory = Table("Peak resident memory of the larger side, MiB")
    wall = Table("Seconds from the server's start until both sides have ended")
    for case in cases:
        compare_case(setup, case, memory, wall, report)
    report.show(memory)
    report.show(wall)
    own = pair.run(pair.Launch(None, ["true"])).peak_bytes
    report.note(f"a peak includes the driver before exec, so none reads below {own // MIB} MiB.")
