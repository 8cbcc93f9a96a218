"""Sections a to c: the rate of each tool, size by size."""

import statistics

import sampling
import tools
from cases import Case
from host import Setup
from report import Report, Table, digits


def compare_size(setup: Setup, case: Case, size: int, table: Table, report: Report) -> None:
    *_, usec = sampling.rounds(setup, tools.timers(setup, case, size), setup.rounds, report.fail)
    distance = sampling.usual_distance(usec)
    row = {"bytes": str(size), "distance, ns": digits(distance)}
    for name, runs in usec.items():
        here = sampling.at(distance, runs)
        median = statistics.median(here or [run.value for run in runs])
        row[name] = digits(size / median if case.is_stream else median) + ("" if here else "?")

    # These are times, so the ratio of the rates has the rival on top.
    quotients = [("fabmark", rival) for rival in usec if rival != "fabmark"]
    ratios = {f"{ours}/{rival}": sampling.ratio(usec[rival], usec[ours])
              for ours, rival in [*quotients, ("bare", "fabtests")]
              if ours in usec and rival in usec}
    row.update({name: table.ratio_cell(ratio) for name, ratio in ratios.items()})

    targets = {rival: least for rival, least in case.rate_targets(size).items()
               if f"fabmark/{rival}" in ratios}
    is_met = all(ratios[f"fabmark/{rival}"].median >= least for rival, least in targets.items())
    if targets:
        row["target"] = ", ".join(f"{least:g}x {rival}" for rival, least in targets.items())
        row["met"] = report.verdict(is_met)
    table.rows.append(row)
    report.record(case, size, usec_per_xfer=usec, ratios=ratios, targets=targets,
                  met=is_met if targets else None)


def compare(setup: Setup, cases: list[Case], report: Report) -> None:
    for case in cases:
        unit = "MB/s per direction" if case.is_stream else "microseconds per transfer"
        table = Table(f"`{case.name}`, {unit}")
        for size in case.sizes:
            compare_size(setup, case, size, table, report)
        report.show(table)
