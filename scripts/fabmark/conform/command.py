"""fabmark conform, from its arguments to its exit status."""

import os
import sys
import threading
import time

from ..errors import MOST_FAILURES, OutputError, UsageError
from ..launcher import Host, Launcher
from ..output import Console, save, write
from . import baseline, options, sets, table
from .excludes import reason_to_exclude
from .options import Settings
from .reports import FORMATS
from .results import Results, Row, Run
from .runner import PROBE, Runner, can_be_pinned, names_ports, probe
from .sets import Kind, Test

# Each job can take two sessions on a host, and sshd allows ten on one connection by default.
MOST_JOBS_OVER_SSH = 4
MOST_JOBS = 16


def choose_tests(settings: Settings) -> list[Test]:
    tests = [test for test in sets.select(settings.sets)
             if settings.negative or test.kind != Kind.NEGATIVE]
    if settings.pin_core and not any(map(can_be_pinned, tests)):
        raise UsageError("--pin-core acts on the short and standard sets, and neither is chosen")
    if (settings.matrix or settings.fork_each) and all(test.set != "complex" for test in tests):
        raise UsageError("-u and -k are for fi_ubertest; add -t complex")
    return tests


def count_jobs(settings: Settings) -> int:
    if names_ports(settings):
        if (settings.jobs or 1) > 1:
            raise UsageError("--jobs: with a port in -L or -C, only one pair can run at a time")
        return 1
    if settings.jobs or settings.pin_core:
        return min(settings.jobs or 1, len(settings.ports))
    is_local = Host(settings.server).is_local and Host(settings.client).is_local
    return min(2 * len(os.sched_getaffinity(0)), len(settings.ports),
               MOST_JOBS if is_local else MOST_JOBS_OVER_SSH)


def prepare(settings: Settings, launcher: Launcher, tests: list[Test]) -> tuple[Host, Host]:
    """Finds what would spoil every test: a host out of reach, missing programs, no provider."""
    beside = os.path.dirname(os.path.realpath(sys.argv[0]))
    directories = [beside, ""] if settings.directory is None else [settings.directory]
    programs = [PROBE, *(test.program for test in tests)]
    hosts = {name: launcher.host(name, programs, directories)
             for name in dict.fromkeys((settings.server, settings.client))}
    for host in hosts.values():
        if settings.gdb:
            launcher.host(host.name, ["gdb"], [""])
        for provider in settings.providers:
            probe(launcher, host, provider, settings.seconds)
    return hosts[settings.server], hosts[settings.client]


class Progress:
    def __init__(self, console: Console, total: int) -> None:
        self.console, self.total = console, total
        self.running: list[Test] = []
        self.done = self.failed = 0
        self.lock = threading.Lock()

    def note(self, test: Test, row: Row | None) -> None:
        """Without a row, the test is starting."""
        with self.lock:
            if row:
                self.running.remove(test)
                self.done += 1
                self.failed += row.fails
            else:
                self.running.append(test)
            self.console.progress(f"{self.done} of {self.total} done, {self.failed} failed: "
                                  f"{self.running[0].name}" if self.running else "")


def run_provider(runner: Runner, console: Console, provider: str, tests: list[Test],
                 jobs: int) -> Run:
    run, progress = Run(provider), Progress(console, len(tests))
    verbosity = runner.settings.verbosity

    def work(test: Test) -> Row:
        progress.note(test, None)
        row = runner.run(test, provider)
        progress.note(test, row)
        return row

    console.show(table.header(verbosity))
    try:
        for row in runner.launcher.each(work, tests, jobs):
            run.rows.append(row)
            console.show(table.row_lines(row, verbosity))
        console.show(table.totals(run))
    finally:
        # What was found before an interruption is still worth reading.
        console.show(table.findings(run))
    return run


def save_reports(paths: dict[str, str], results: Results) -> None:
    errors = []
    for name, path in paths.items():
        try:
            save(path, FORMATS[name][1](results))
        except OutputError as error:
            errors.append(str(error))
    if errors:
        raise OutputError("; ".join(errors))


def main(arguments: list[str]) -> int:
    given = options.Given(arguments)
    if given.has("-h", "--help"):
        write(sys.stdout, options.usage())
        return 0
    settings = options.settle(given)
    tests, jobs = choose_tests(settings), count_jobs(settings)
    included = [test for test in tests if not reason_to_exclude(test.name, settings.exclusions)]
    if settings.list_only:
        write(sys.stdout, "".join(f"{test.name}\n" for test in included))
        return 0
    earlier = {} if settings.baseline is None else baseline.read(settings.baseline,
                                                                 settings.providers)
    console = Console(sys.stderr if "-" in settings.reports.values() else sys.stdout)
    started, began = time.time(), time.monotonic()
    try:
        with Launcher(settings.environment, settings.ssh, settings.ports) as launcher:
            runner = Runner(settings, launcher, *prepare(settings, launcher, included), earlier)
            runs = [run_provider(runner, console, provider, tests, jobs)
                    for provider in settings.providers]
    finally:
        console.progress("")
    save_reports(settings.reports, Results(settings.sets, settings.server, settings.client,
                                           settings.strict, started, time.monotonic() - began,
                                           runs))
    return min(sum(row.fails for run in runs for row in run.rows), MOST_FAILURES)
