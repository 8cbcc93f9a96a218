"""fabmark measure, from its arguments to its exit status."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from . import measure_options, measure_store, report
from .errors import MOST_FAILURES, Interrupted, LaunchError, OutputError, Unavailable
from .launcher import Launcher
from .measure_jobs import Job, Site, is_unsupported
from .measure_options import Settings
from .measure_store import Key
from .output import Console, printable, write
from .results import Process

# After this many failures in a row, a point's other repeats would only cost their timeouts.
PATIENCE = 2


def interleave(points: list[list[Job]], repeats: int) -> Iterator[tuple[Job, int]]:
    """A point's variants run back to back and take turns to go first, so drift hits them alike."""
    for repeat in range(repeats):
        for jobs in points:
            first = repeat % len(jobs)
            yield from ((job, repeat + 1) for job in jobs[first:] + jobs[:first])


class Campaign:
    def __init__(self, site: Site, console: Console, points: list[list[Job]]) -> None:
        self.site, self.console, self.repeats = site, console, site.settings.plan.repeats
        self.path = os.path.join(site.settings.output, measure_store.NAME)
        done = measure_store.resume(self.path, {job.key: job.fingerprint for jobs in points
                                                for job in jobs}, self.repeats)
        steps = list(interleave(points, self.repeats))
        self.steps = [(job, repeat) for job, repeat in steps if (job.key, repeat) not in done]
        self.total = len(steps)
        self.measured = self.total - len(self.steps)
        self.has_results = bool(done)
        self.failures: dict[Key, Process] = {}
        self.streaks: dict[Key, int] = {}

    def announce(self, at: int, job: Job, repeat: int, seconds: float) -> None:
        left = f", about {seconds / at * (len(self.steps) - at):.0f} s left" if at else ""
        text = (f"[{self.total - len(self.steps) + at + 1}/{self.total}{left}] {job}, "
                f"repeat {repeat}")
        if self.console.is_live:
            self.console.progress(text)
        else:
            self.console.show([text])

    def take(self, job: Job, repeat: int) -> None:
        process = self.site.run(job, repeat)
        measure_store.append(self.path, process)
        self.has_results |= bool(process.results)
        if not process.failure:
            self.measured += 1
            self.streaks[job.key] = 0
            return
        self.failures[job.key] = process
        self.streaks[job.key] = self.streaks.get(job.key, 0) + (
            PATIENCE if is_unsupported(process) else 1)
        self.console.show([f"{job}, repeat {repeat}: {process.failure}"])

    def run(self) -> None:
        if self.measured:
            self.console.show([f"resuming: {self.measured} of {self.total} processes are already "
                               f"in {self.path}"])
        began = time.monotonic()
        try:
            for at, (job, repeat) in enumerate(self.steps):
                if self.streaks.get(job.key, 0) < PATIENCE:
                    self.announce(at, job, repeat, time.monotonic() - began)
                    self.take(job, repeat)
        except (Interrupted, LaunchError):
            with contextlib.suppress(OutputError):  # the terminal may be what has gone
                self.console.show([f"{self.measured} of {self.total} processes are saved; "
                                   "the same command resumes"])
            raise

    def is_excused(self, process: Process) -> bool:
        """Nobody asked for the default points by name, so a provider may lack some."""
        return is_unsupported(process) and not self.site.settings.plan.points

    def summary(self) -> list[str]:
        lines = []
        for key, process in self.failures.items():
            verdict = "not supported" if self.is_excused(process) else "FAILED"
            commands = process.plan["commands"]
            lines += [f"{verdict}: {' / '.join(filter(None, key))}: {process.failure}",
                      *([f"    {commands['server']} &"] if commands["server"] else []),
                      f"    {commands['client']}"]
        return [*lines, f"results: {self.path} ({self.measured} of {self.total} processes)"]


def show(lines: list[str]) -> None:
    write(sys.stdout, "".join(f"{printable(line)}\n" for line in lines))


def make_report(settings: Settings) -> None:
    folder = Path(settings.output)
    warnings = report.write(results=[folder], output=folder / "report.html",
                            title=settings.plan.title, anonymous=settings.anonymous)
    show([*warnings, f"report: {folder / 'report.html'}"])


def main(arguments: list[str]) -> int:
    given = measure_options.Given(arguments)
    if given.has("-h", "--help"):
        write(sys.stdout, measure_options.usage())
        return 0
    settings, console = measure_options.settle(given), Console(sys.stderr)
    with contextlib.ExitStack() as stack:
        stack.callback(console.progress, "")
        if not settings.list_only:
            if settings.with_report:
                report.check_modules()
            stack.enter_context(measure_store.claim(settings.output))
        with Launcher(None, settings.ssh, settings.ports) as launcher:
            site = Site(settings, launcher, lambda text: console.show([text]))
            points = site.jobs()
            if settings.list_only:
                for job, _ in interleave(points, 1):
                    show([str(job), *(f"    {launcher.spell(each)}" for each in job.commands)])
                return 0
            campaign = Campaign(site, console, points)
            campaign.run()
        console.progress("")
        show(campaign.summary())
        failures = [each for each in campaign.failures.values() if not campaign.is_excused(each)]
        if not campaign.has_results and not failures:
            raise Unavailable("nothing in the plan is supported here")
        if settings.with_report and campaign.has_results:
            make_report(settings)
    return min(len(failures), MOST_FAILURES)
