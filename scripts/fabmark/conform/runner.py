"""Turning a test into commands, and running them."""

import re
import time

from ..errors import Unavailable, UsageError
from ..launcher import Command, Host, Launcher, Side
from ..resources import text_of
from . import baseline, judge
from .excludes import reason_to_exclude
from .options import Settings
from .results import BROKEN, WHOLE, Case, Row, Transcript
from .sets import TAKE_DELIVERY_COMPLETE, Kind, Test

PROBE = "fi_dom_test"
RANKS = 3
JSON = ("--format", "json")
GDB = ("/bin/sh", "-c", text_of("conform/gdb.sh"), "gdb.sh")


def user_gave(option: str, settings: Settings) -> bool:
    return any(re.match(option, word)
               for word in settings.server_arguments + settings.client_arguments)


def names_ports(settings: Settings) -> bool:
    """Whether -L or -C says where the pairs meet, so that only one can run at a time."""
    return user_gave("-[BPEbO]|--(port|peer-port|oob)", settings)


def shortcuts(test: Test, settings: Settings) -> list[str]:
    """A benchmark warms up until its rate settles, and checks a whole window at the end.
    Either would take far longer than the short set's five iterations."""
    more = [] if user_gave("-w|--warmup", settings) else ["-w", "1"]
    has_window = test.program.endswith("_bw") and not user_gave("-W|--window", settings)
    return more + (["-W", "5"] if has_window else [])


def can_be_pinned(test: Test) -> bool:
    return test.is_benchmark and test.set in ("short", "standard")


def probe(launcher: Launcher, host: Host, provider: str, seconds: float) -> None:
    """Stops at a provider that no test could use. One that is merely broken is for the tests."""
    account = judge.Account(launcher.run(host.command(PROBE, "-p", provider, *JSON), seconds))
    if account.status == judge.UNSUPPORTED:
        reason = next((case.reason for case in account.cases if case.reason), account.last_words())
        raise Unavailable(f"provider {provider!r} is not available on {host}: {reason}")
    if account.status == 1 and account.end and not account.cases:
        raise UsageError(f"on {host}: {account.last_words().removeprefix('-p/--')}")


class Runner:
    def __init__(self, settings: Settings, launcher: Launcher, server: Host, client: Host,
                 earlier: baseline.Baseline) -> None:
        self.settings, self.launcher, self.earlier = settings, launcher, earlier
        self.server, self.client = server, client
        self.server_address = settings.server_address or server.address
        # A client on this host finds its own way to a server elsewhere; loopback would not do.
        self.client_address = settings.client_address or (not client.is_local and client.address)

    def words(self, test: Test) -> list[str]:
        good = self.settings.good_address or self.server_address
        addresses = {"GOOD_ADDR": good,
                     "SERVER_ADDR": good if self.settings.out_of_band else self.server_address}
        return [addresses.get(word, word) for word in test.name.split()]

    def additions(self, test: Test) -> list[str]:
        settings, more = self.settings, []
        if settings.delivery_complete and test.program in TAKE_DELIVERY_COMPLETE:
            more += ["-U"] if "-U" not in test.name.split() else []
        if test.set == "complex":
            more += ["-x", "-f"] if settings.fork_each else ["-x"]
        if settings.case_seconds:
            more += ["--timeout", f"{settings.case_seconds:g}"]
        if settings.pin_core and can_be_pinned(test):
            more += ["--pin-core", settings.pin_core]
        if test.is_benchmark:
            return more + (shortcuts(test, settings) if test.set == "short" else [])
        if settings.known_failures:
            more += ["--known-failures", settings.known_failures]
        return more + (["--strict"] if settings.strict else [])

    def launch_ranks(self, rank: Command) -> list[Side]:
        if self.settings.is_forked:
            return [self.launcher.run(rank.plus("--local"), self.settings.seconds)]
        if not names_ports(self.settings):
            rank = rank.plus("-B", str(next(self.launcher.ports_to_try(self.server))))
        sides = self.launcher.run_together([rank.plus("-s", self.server_address)] * RANKS,
                                           self.settings.seconds)
        # Any of them can have become rank 0, which prints the results.
        return sorted(sides, key=lambda side: -len(side.stdout))

    def launch(self, test: Test, provider: str) -> list[Side]:
        settings, launcher = self.settings, self.launcher

        def on(host: Host, *more: str) -> Command:
            command = host.command(*self.words(test), "-p", provider, *self.additions(test), *JSON)
            return Command(host, (*(GDB if settings.gdb else ()), *command.argv, *more))

        if test.kind == Kind.RANKS:
            return self.launch_ranks(on(self.server, "-n", str(RANKS), *settings.server_arguments))
        if test.kind != Kind.PAIR:
            return [launcher.run(on(self.server), settings.seconds)]
        matrix = ["-u", settings.matrix] if settings.matrix and test.set == "complex" else []
        if settings.is_forked:
            return [launcher.run(on(self.server, *matrix, "--local"), settings.seconds)]
        server = on(self.server, *settings.server_arguments)
        client = on(self.client, *matrix, *settings.client_arguments)
        if not settings.out_of_band:
            server = server.plus("-s", self.server_address)
            client = client.plus("-s", self.client_address) if self.client_address else client
        client = client.plus(self.server_address)
        if not names_ports(settings):
            return launcher.run_pair(server, client, settings.seconds, settings.out_of_band)
        more = ["-E"] if settings.out_of_band else []
        return launcher.run_together([server.plus(*more), client.plus(*more)], settings.seconds)

    def bare(self, side: Side) -> Command:
        """The command without gdb's script, which nobody would want to read or type."""
        return Command(side.command.host, side.command.argv[len(GDB) if self.settings.gdb else 0:])

    def reproduction(self, case: Case, sides: list[Side]) -> list[str]:
        lines = []
        for side in sides:
            argv = self.bare(side).argv
            at = argv.index(JSON[0])
            choice = () if case.name == WHOLE else ("--case", case.name)
            command = Command(side.command.host, (*argv[:at], *choice, *argv[at + len(JSON):]))
            lines.append(self.launcher.spell(command))
        return [f"{line} &" for line in lines[:-1]] + lines[-1:]

    def cases_of(self, test: Test, accounts: list[judge.Account]) -> list[Case]:
        if test.kind == Kind.NEGATIVE:
            return [judge.judge_negative(accounts[0], self.settings.seconds)]
        if test.is_benchmark:
            return [judge.whole_case(accounts, self.settings.seconds)]
        return judge.judge_program(accounts, self.settings.seconds, self.settings.strict)

    def run(self, test: Test, provider: str) -> Row:
        title = f'{" ".join(self.words(test))} -p "{provider}"'
        started, began = time.time(), time.monotonic()
        if reason := reason_to_exclude(test.name, self.settings.exclusions):
            return Row(test, title, [Case(WHOLE, "excluded", reason)], started)
        sides = self.launch(test, provider)
        seconds = time.monotonic() - began
        accounts = [judge.Account(side) for side in sides]
        cases = self.cases_of(test, accounts)
        if len(cases) == 1 and cases[0].name == WHOLE:
            cases[0].seconds = seconds
        if self.settings.strict:
            judge.apply_strictness(cases)
        baseline.apply(self.earlier.get((provider.lower(), test.name), []), cases)
        for case in cases:
            if case.fails or case.result in BROKEN:
                case.reproduce = self.reproduction(case, sides)
        is_forked = test.kind in (Kind.PAIR, Kind.RANKS) and self.settings.is_forked
        return Row(test, title, cases, started, seconds, [
            Transcript(role, self.launcher.spell(self.bare(each.side)), each.status, each.output())
            for role, each in zip(["local"] if is_forked else judge.roles(accounts), accounts)])
