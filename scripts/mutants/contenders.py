"""The two suites, each as a list of tests and a way to run one on the test provider."""

import copy
import errno
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from fabmark.conform import options, sets
from fabmark.conform.results import BROKEN
from fabmark.conform.runner import Runner
from fabmark.conform.sets import Kind, Test
from fabmark.launcher import LOOPBACK, Host, Launcher, Side, account_for, finish

# The programs of fabtests' quick set. fabmark's has the same command lines for them.
THEIRS = {f"fi_{name}" for name in """
    getinfo_test av_test dom_test eq_test cq_test mr_test cntr_test setopt_test av_xfer cm_data
    cq_data dgram msg msg_epoll msg_sockets rdm rdm_rma_event rdm_rma_trigger shared_ctx
    rdm_tagged_peek scalable_ep rdm_shared_av multi_mr multi_ep recv_cancel unexpected_msg
    inject_test flood rdm_multi_client msg_pingpong msg_bw rma_bw rdm_atomic rdm_cntr_pingpong
    multi_recv rdm_pingpong rdm_tagged_pingpong rdm_tagged_bw dgram_pingpong""".split()}
NOT_RUN = ({errno.ENODATA}, {errno.ENOSYS})
LISTENING = "0A"


@dataclass(frozen=True)
class Outcome:
    """Of one test's cases. A case that is skipped is in neither."""
    passed: set[str]
    failed: dict[str, str]  # the reasons
    hung: set[str]  # those of the failed that ran out of time
    listed: set[str] = field(default_factory=set)  # as known failures of the wrapped provider


class Suite(Protocol):
    name: str
    tests: list[Test]
    jobs: int

    def run(self, test: Test, environment: Mapping[str, str], usual: float | None) -> Outcome:
        """`usual` is how long the test takes without a bug, once that is known."""


def with_environment(launcher: Launcher, environment: Mapping[str, str]) -> Launcher:
    """The copy shares the ports and the handling of signals."""
    launcher = copy.copy(launcher)
    launcher.environment = environment
    return launcher


def worth_running(names: list[str]) -> list[Test]:
    """The negative tests end in a failed look-up, before there is a provider."""
    return [test for test in sets.select(names) if test.kind != Kind.NEGATIVE]


class Fabmark:
    """Runs and judges each test with the runner of `fabmark conform`."""
    name = "fabmark"

    def __init__(self, launcher: Launcher, directory: Path, provider: str, patience: float,
                 set_names: list[str], jobs: int) -> None:
        self.launcher, self.provider, self.jobs = launcher, provider, jobs
        self.tests = worth_running(set_names)
        self.host = Host(directory=str(directory))
        self.settings = options.settle(options.Given(["--timeout", f"{patience:g}"]))

    def run(self, test: Test, environment: Mapping[str, str], usual: float | None) -> Outcome:
        launcher = with_environment(self.launcher, environment)
        cases = Runner(self.settings, launcher, self.host, self.host, {}).run(
            test, self.provider).cases
        return Outcome({case.name for case in cases if case.result == "pass"},
                       {case.name: case.reason or "" for case in cases if case.result in BROKEN},
                       {case.name for case in cases if case.result == "timeout"},
                       {case.name for case in cases if case.known})


def anyone_listens() -> bool:
    return any(row.split()[3] == LISTENING for table in ("tcp", "tcp6")
               for row in Path("/proc/net", table).read_text().splitlines())


def last_words(side: Side) -> str:
    lines = (side.stderr.strip() or side.stdout.strip()).splitlines()
    return f"status {side.status}" + (f": {lines[-1].strip()}" if lines else "")


class Fabtests:
    """Runs the quick set with the command lines and the verdicts of fabtests' own runner.
    Pairs meet on fixed ports, so there is one at a time."""
    name = "fabtests"
    jobs = 1
    FIRST_SECONDS = 60.0
    SLOWDOWN = 3

    def __init__(self, launcher: Launcher, directory: Path, provider: str, patience: float) -> None:
        self.launcher, self.provider, self.patience = launcher, provider, patience
        self.tests = [test for test in worth_running(["quick"]) if test.program in THEIRS]
        self.host = Host(directory=str(directory))

    def launch(self, test: Test, launcher: Launcher, seconds: float) -> list[Side]:
        words = [LOOPBACK[0] if word.endswith("_ADDR") else word for word in test.name.split()]
        command = self.host.command(*words, "-p", self.provider)
        if test.kind != Kind.PAIR:
            return [launcher.run(command, seconds)]
        server = command.plus("-s", LOOPBACK[0])
        client = server.plus(LOOPBACK[0])
        deadline = time.monotonic() + seconds
        processes = [launcher.start(server)]
        try:
            # The client does not try again if it comes too early.
            while not (anyone_listens() or processes[0].has_ended() or time.monotonic() > deadline):
                time.sleep(0.002)
            processes.append(launcher.start(client))
            why = launcher.supervise(processes, seconds)
            stopped = [None if process.has_ended() else why for process in processes]
        finally:
            finish(processes)
        return account_for([server, client], processes, stopped)

    def run(self, test: Test, environment: Mapping[str, str], usual: float | None) -> Outcome:
        seconds = self.FIRST_SECONDS if usual is None else self.SLOWDOWN * usual + self.patience
        sides = self.launch(test, with_environment(self.launcher, environment), seconds)
        if any(side.stopped == "timeout" for side in sides):
            return Outcome(set(), {"program": f"still running after {seconds:.0f} s"}, {"program"})
        if {side.status for side in sides} in NOT_RUN:
            return Outcome(set(), {}, set())
        if failed := [side for side in sides if side.status and not side.stopped]:
            return Outcome(set(), {"program": last_words(failed[-1])}, set())
        return Outcome({"program"}, {}, set())
