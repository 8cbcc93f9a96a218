"""Section e: the instructions that a suite spends per operation outside libfabric.

Callgrind gives each object's self cost. What libfabric calls in other objects (memcpy, locks) is
libfabric's work, so it is taken off too. Two runs that differ only in -I cancel the set-up.

A waiting side spins, and would count instructions for as long as its peer takes. So only one
side at a time runs under callgrind, on shm: its native peer is tens of times faster and has
always answered already. The two sides' figures are added. A preempted peer can still cause
spinning, which only ever adds, so each count is the least of several runs.
"""

import shutil
import tempfile
from pathlib import Path
from typing import Iterable

import pair
import tools
from cases import WINDOW, Case
from host import Setup
from report import Report, Table, digits

FEW, MANY = 100 * WINDOW, 1100 * WINDOW
REPEATS = 2
SIDES = ("server", "client")


def outside_libfabric(profile: Iterable[str]) -> int:
    total = 0
    inside = calls_inside = is_call = False
    callee = None
    for line in profile:
        key, _, value = line.partition("=")
        if key == "ob":
            inside = "/libfabric.so" in value
        elif key == "cob":
            callee = value
        elif key == "calls":
            # Without a cob line of its own, a call stays in the caller's object.
            calls_inside = inside if callee is None else "/libfabric.so" in callee
            is_call, callee = True, None
        elif line[:1].isdigit():
            cost = sum(map(int, line.split()[1:2]))
            if not is_call and not inside:
                total += cost
            elif is_call and inside and not calls_inside:
                total -= cost
            is_call = False
    return total


def count(setup: Setup, suite: str, case: Case, size: int, side: str, iterations: int) -> int:
    launch = tools.suite_launch(setup, suite, case, size, f"-I {iterations} -w {WINDOW}")
    with tempfile.TemporaryDirectory() as folder:
        profile = Path(folder, "profile")
        callgrind = ["valgrind", "-q", "--tool=callgrind", "--vgdb=no", "--compress-strings=no",
                     "--compress-pos=no", f"--callgrind-out-file={profile}"]
        pair.run(tools.prefixed(launch, *(callgrind if s == side else [] for s in SIDES)))
        return outside_libfabric(profile.read_text(errors="replace").splitlines())


def per_operation(setup: Setup, suite: str, case: Case, size: int, side: str) -> float:
    few, many = (min(count(setup, suite, case, size, side, iterations) for _ in range(REPEATS))
                 for iterations in (FEW, MANY))
    return (many - few) / (MANY - FEW)


def compare_size(setup: Setup, case: Case, size: int, report: Report) -> dict[str, str]:
    row = {"case": f"`{case.name}`", "bytes": str(size)}
    costs: dict[str, dict[str, float]] = {}
    for suite in tools.suites(setup, case):
        try:
            costs[suite] = {side: per_operation(setup, suite, case, size, side) for side in SIDES}
        except pair.RunFailed as failure:
            report.fail(str(failure))
            continue
        row[suite] = " + ".join(digits(cost) for cost in costs[suite].values())
    if len(costs) == 2:
        ours, theirs = (sum(costs[suite].values()) for suite in ("fabmark", "fabtests"))
        row |= report.at_most(ours / theirs, case.target)
    report.record(case, size, instructions=costs)
    return row


def compare(setup: Setup, cases: list[Case], report: Report) -> None:
    if not shutil.which("valgrind"):
        report.note("section e is left out: valgrind is not on PATH.")
        return
    report.show(Table("Instructions per iteration, server + client",
                      [compare_size(setup, case, size, report)
                       for case in cases for size in case.sizes]))
