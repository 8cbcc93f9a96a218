"""Section f: how far fresh runs disagree when each suite chooses its own iterations."""

import statistics
from functools import partial

import sampling
import tools
from cases import Case
from host import Setup
from report import Report, Table, digits

RUNS = 10
MOST_ROUNDS = 25  # runs at another distance do not count, and the host may keep moving


def compare_size(setup: Setup, case: Case, size: int, report: Report) -> dict[str, str]:
    timers: dict[str, tools.Timer] = {suite: partial(tools.time_suite, setup, suite, case, size)
                                      for suite in tools.suites(setup, case)}
    for usec in sampling.rounds(setup, timers, MOST_ROUNDS, report.fail):
        distance = sampling.usual_distance(usec)
        runs = min((len(sampling.at(distance, all_runs)) for all_runs in usec.values()), default=0)
        if runs >= RUNS:
            break

    row = {"case": f"`{case.name}`", "bytes": str(size), "distance, ns": digits(distance),
           "runs counted": str(runs)}
    percent = {}
    if runs >= RUNS // 2:
        for suite, all_runs in usec.items():
            rates = [1 / value for value in sampling.at(distance, all_runs)[:runs]]
            percent[suite] = 100 * statistics.stdev(rates) / statistics.mean(rates)
            row[suite] = digits(percent[suite])
    if len(percent) == 2 and percent["fabtests"]:
        row |= report.at_most(percent["fabmark"] / percent["fabtests"], case.target)
    report.record(case, size, usec_per_xfer=usec, variation_pct=percent)
    return row


def compare(setup: Setup, cases: list[Case], report: Report) -> None:
    report.show(Table("Coefficient of variation of the rate, percent",
                      [compare_size(setup, case, size, report)
                       for case in cases for size in case.sizes]))
