"""Section g: programs that no rival has, alone or against another run of fabmark's."""

import statistics
from dataclasses import replace
from functools import partial

import sampling
import tools
from cases import Case
from host import Setup
from report import Report, Table, digits


def compare_size(setup: Setup, case: Case, size: int, table: Table, report: Report) -> None:
    runs = {"µs per transfer": case}
    if case.baseline:
        program, flags = case.baseline.split(maxsplit=1)
        runs["baseline's"] = replace(case, program=program, flags=flags)
    timers: dict[str, tools.Timer] = {
        name: partial(tools.time_suite, setup, "fabmark", run, size, f"--duration {setup.seconds}")
        for name, run in runs.items()}
    *_, usec = sampling.rounds(setup, timers, setup.rounds, report.fail)
    distance = sampling.usual_distance(usec)
    row = {"case": f"`{case.name}`", "bytes": str(size), "distance, ns": digits(distance)}
    for name, samples in usec.items():
        row[name] = digits(statistics.median(sampling.at(distance, samples)
                                             or [sample.value for sample in samples]))
    if len(usec) == 2:
        ratio = sampling.ratio(usec["baseline's"], usec["µs per transfer"])
        row |= {"baseline": f"`{case.baseline}`", "rate ratio": table.ratio_cell(ratio),
                "target": f"{case.target:g}", "met": report.verdict(ratio.median >= case.target)}
    table.rows.append(row)
    report.record(case, size, usec_per_xfer=usec)


def compare(setup: Setup, cases: list[Case], report: Report) -> None:
    table = Table("Time per transfer")
    for case in cases:
        for size in case.sizes:
            compare_size(setup, case, size, table, report)
    report.show(table)
