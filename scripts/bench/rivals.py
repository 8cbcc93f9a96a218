"""Compare fabmark with fabtests and with a bare libfabric loop, and print Markdown tables.

All must resolve to the same libfabric; choose it with LD_LIBRARY_PATH. fi_pingpong and
ucx_perftest join in if they are on PATH. The exit status is 1 if a run failed, but not if a
target was missed.
"""

import argparse
import os
import re
import signal
import sys
from dataclasses import replace
from pathlib import Path
from typing import Optional

import host
import instructions
import rates
import spread
import sweeps
import tools
import unrivalled
from cases import CASES, SECTIONS, Case
from host import Refusal, Setup
from pair import RunFailed
from report import Report

COMPARE = {"a": rates.compare, "b": rates.compare, "c": rates.compare, "d": sweeps.compare,
           "e": instructions.compare, "f": spread.compare, "g": unrivalled.compare}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="Sections: " + "; ".join(f"{key}: {title}" for key, title in SECTIONS.items()))
    add = parser.add_argument
    add("--bin", type=Path, metavar="DIR", help="fabmark's programs; without, only the rivals run")
    add("--bare", type=Path, metavar="FILE", required=True, help="the bare_loop program")
    add("--fabtests", metavar="DIR", default=os.environ.get("FABTESTS_BIN"),
        help="fabtests' programs (default: $FABTESTS_BIN)")
    add("--only", metavar="REGEX", default="",
        help="whole sections, as in 'a' or 'c|d'; any other expression is searched for in "
             "labels such as 'a fi_rma_bw -p shm -o write -S 4096'")
    add("--rounds", type=int, metavar="N", default=5, help="runs of each tool (default: 5)")
    add("--seconds", type=float, metavar="S", default=0.05,
        help="measuring time of one run (default: 0.05)")
    add("--json", type=Path, metavar="FILE", help="also save every sample")
    arguments = parser.parse_args()
    if arguments.rounds < 1 or not 0.001 <= arguments.seconds <= 10:
        parser.error("--rounds must be at least 1, and --seconds from 0.001 to 10")
    try:
        arguments.only = re.compile(arguments.only)
    except re.error as error:
        parser.error(f"--only: {error}")
    return arguments


def select(only: re.Pattern[str]) -> list[Case]:
    if set(only.pattern.split("|")) <= set(SECTIONS):
        return [case for case in CASES if only.fullmatch(case.section)]

    def matches(case: Case, size: int) -> bool:
        return bool(only.search(f"{case.section} {case.name}" + (f" -S {size}" if size else "")))

    narrowed = [replace(case, sizes=tuple(size for size in case.sizes if matches(case, size)))
                for case in CASES]
    if not any(case.sizes for case in narrowed):
        raise Refusal(f"--only '{only.pattern}' matches no case")
    return [case for case in narrowed if case.sizes]


def make_setup(arguments: argparse.Namespace) -> Setup:
    def folder(name: Optional[str]) -> Optional[Path]:
        if name and not Path(name).is_dir():
            raise Refusal(f"{name} is not a folder")
        return Path(name).resolve() if name else None

    if not arguments.bare.is_file():
        raise Refusal(f"{arguments.bare} is not a file")
    return Setup(folder(arguments.bin), folder(arguments.fabtests), arguments.bare.resolve(),
                 host.on_path("fi_pingpong"), host.on_path("ucx_perftest"), host.two_cpus(),
                 arguments.rounds, arguments.seconds)


def available(setup: Setup, cases: list[Case], report: Report) -> list[Case]:
    if not setup.fabtests:
        report.note("fabtests is left out: give --fabtests or set FABTESTS_BIN.")
    for suite, folder in (("fabmark", setup.fabmark), ("fabtests", setup.fabtests)):
        missing = {case.program for case in cases
                   if case.section != "g" and suite not in tools.suites(setup, case)}
        if folder and missing:
            report.note(f"left out, as {suite} lacks them: {', '.join(sorted(missing))}.")
    if setup.fabmark:
        return [case for case in cases if "fabmark" in tools.suites(setup, case)]
    return [case for case in cases if case.bare or tools.suites(setup, case)]


def on_one_libfabric(setup: Setup, cases: list[Case], report: Report) -> Setup:
    """Refuse suites on different libraries. fi_pingpong on another is merely left out."""
    programs = {("bare", setup.bare)}
    programs |= {entry for case in cases for entry in tools.suites(setup, case).items()}
    used = sorted({(name, str(host.libfabric_of(path))) for name, path in programs})
    report.say("\n".join(f"- {name} uses {library}" for name, library in used))
    if len({library for _, library in used}) > 1:
        raise Refusal("the libfabrics differ; choose one with LD_LIBRARY_PATH")
    report.setup["libfabric"] = used[0][1]
    if setup.fi_pingpong and str(host.libfabric_of(setup.fi_pingpong)) != used[0][1]:
        report.note(f"{setup.fi_pingpong} is left out: it uses another libfabric.")
        return replace(setup, fi_pingpong=None)
    return setup


def compare(setup: Setup, cases: list[Case], report: Report) -> None:
    report.setup.update(cpus=setup.cpus, rounds=setup.rounds, seconds=setup.seconds)
    report.say("# fabmark and its rivals")
    cases = available(setup, cases, report)
    setup = on_one_libfabric(setup, cases, report)
    report.say(f"Server on CPU {setup.cpus[0]}, client on CPU {setup.cpus[1]}; {setup.rounds} "
               f"rounds of {setup.seconds:g} s. The distance is the time a cache line takes "
               "between the two.\nA figure is the median of the runs at the distance shown "
               "(? if there were none), a ratio the median\nover the rounds. In sections a to c "
               "ratios are of rates, so above 1 the first-named is faster.")
    for key, title in SECTIONS.items():
        chosen = [case for case in cases if case.section == key]
        if chosen:
            report.say(f"## {key}. {title}")
            COMPARE[key](setup, chosen, report)
    report.say(f"Targets met: {report.met} of {report.met + report.missed}. "
               f"Failed runs: {len(report.failures)}.")


def main() -> int:
    arguments = parse_arguments()
    report = Report()
    # Unwinding ends the running pair, which would otherwise spin on.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        setup, cases = make_setup(arguments), select(arguments.only)
        host.isolate()
        with open(arguments.json or os.devnull, "w") as file:
            try:
                compare(setup, cases, report)
            finally:
                report.save(file)
    except (Refusal, RunFailed, OSError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 1 if report.failures else 0


if __name__ == "__main__":
    sys.exit(main())
