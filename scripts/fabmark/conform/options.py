"""The command line. It is read with getopt, since values such as -C '-D cuda' start with a dash."""

import getopt
import os
import re
import shlex
import textwrap
from dataclasses import dataclass
from typing import NamedTuple

from ..errors import UsageError
from ..launcher import LOOPBACK, PORTS
from ..output import check_writable, read_text
from . import excludes
from .reports import FORMATS


class Option(NamedTuple):
    flag: str
    value: str
    help: str
    refused: bool = False  # then `help` says why


OPTIONS = [
    Option("-t", "SETS", "comma list of quick (the default), all, verify, unit, regression, "
           "functional, short, standard, complex, stress and threaded"),
    Option("-e", "PATTERNS", "leave out tests that match one of these regular expressions"),
    Option("-f", "FILE", "the same, from an exclude file"),
    Option("-N", "", "leave out the negative tests, which look up a host that does not exist"),
    Option("--list", "", "print the chosen tests, and run nothing"),
    Option("-p", "DIR", "where the programs are; the default is beside fabmark, then PATH"),
    Option("-s", "ADDRESS", "the server's address; the default is SERVER"),
    Option("-c", "ADDRESS", "the client's address; the default is CLIENT"),
    Option("-g", "ADDRESS", "an address that the server can reach; the default is its own"),
    Option("-b", "", "exchange addresses out of band, and leave the interface to the provider"),
    Option("-L", "ARGUMENTS", "more arguments for the server of each pair"),
    Option("-C", "ARGUMENTS", "more arguments for the client"),
    Option("-E", "NAME=VALUE", "set an environment variable for every program"),
    Option("-U", "", "add -U (FI_DELIVERY_COMPLETE) for the programs that take it"),
    Option("-G", "", "run under gdb, for a backtrace of a crash"),
    Option("--pin-core", "LIST", "pin the benchmarks of the short and standard sets"),
    Option("-T", "SECONDS", "end a test after this long (120)"),
    Option("--timeout", "SECONDS", "end a case after this long without progress (20)"),
    Option("--jobs", "N", "tests at a time; the default follows the cores allowed"),
    Option("--ports", "FIRST-LAST", f"ports for the pairs to meet on ({PORTS[0]}-{PORTS[-1]})"),
    Option("--ssh", "COMMAND", "how to reach other hosts (ssh)"),
    Option("-S", "", "strict: known failures fail, and so do tests that are skipped whole"),
    Option("--known-failures", "FILE", "the programs' list of known failures"),
    Option("--baseline", "FILE", "fail cases that passed in this --json file and no longer do"),
    Option("-v", "", "YAML with the output of failures; -vv adds skips, -vvv everything"),
    *(Option(f"--{name}", "FILE", f"save the results as {title}; - is standard output")
      for name, (title, _) in FORMATS.items()),
    Option("-R", "", "ignored, as in fabtests"),
    Option("-h", "", "print this help"),
    Option("--help", "", "the same"),
    Option("-u", "FILE", "a .test file on the client, in place of the complex set's own matrix"),
    Option("-k", "", "give each combination of the complex set a process of its own"),
    Option("-P", "", "fabmark has no tests for one provider alone", True),
]


@dataclass(frozen=True)
class Settings:
    providers: list[str]
    server: str
    client: str
    sets: list[str]
    exclusions: list[excludes.Exclusion]
    negative: bool
    list_only: bool
    directory: str | None
    server_address: str | None
    client_address: str | None
    good_address: str | None
    out_of_band: bool
    server_arguments: list[str]
    client_arguments: list[str]
    environment: dict[str, str]
    delivery_complete: bool
    gdb: bool
    pin_core: str | None
    seconds: float
    case_seconds: float | None
    jobs: int | None
    ports: range
    ssh: list[str]
    strict: bool
    known_failures: str | None
    baseline: str | None
    matrix: str | None
    fork_each: bool
    verbosity: int
    reports: dict[str, str]  # format to path
    is_forked: bool  # whether --local can stand for a server and a client


def usage() -> str:
    rows = [textwrap.fill(option.help, 100, subsequent_indent=" " * 26,
                          initial_indent=f"  {option.flag} {option.value}".ljust(26))
            for option in OPTIONS if not option.refused]
    return "\n".join([
        "Usage: fabmark conform [OPTION]... [PROVIDER [SERVER [CLIENT]]]", "",
        "Checks a provider against libfabric's manual; without one, tcp and then udp.",
        "SERVER and CLIENT are reached with ssh, and are this host if left out.", "", *rows, "",
        "The exit status is the number of failed tests, up to 100. See fabmark-conform(7).", ""])


class Given:
    """The options as typed."""

    def __init__(self, arguments: list[str]) -> None:
        short = [o.flag[1] + ":" * bool(o.value) for o in OPTIONS if o.flag[1] != "-"]
        long = [o.flag[2:] + "=" * bool(o.value) for o in OPTIONS if o.flag[1] == "-"]
        try:
            self.pairs, self.operands = getopt.gnu_getopt(arguments, "".join(short), long)
        except getopt.GetoptError as error:
            raise UsageError(f"{error}; see 'fabmark conform --help'") from error

    def has(self, *flags: str) -> bool:
        return any(flag in flags for flag, _ in self.pairs)

    def every(self, wanted: str) -> list[str]:
        return [value for flag, value in self.pairs if flag == wanted]

    def last(self, flag: str) -> str | None:
        return self.every(flag)[-1] if self.has(flag) else None

    def words(self, flag: str) -> list[str]:
        try:
            return [word for value in self.every(flag) for word in shlex.split(value)]
        except ValueError as error:
            raise UsageError(f"{flag} {' '.join(self.every(flag))!r}: {error}") from error

    def seconds(self, flag: str, least: float) -> float | None:
        if (text := self.last(flag)) is None:
            return None
        if match := re.fullmatch(r"(\d*\.?\d+)(s|m|min|h|)", text.strip(), re.ASCII):
            seconds = float(match[1]) * {"m": 60, "min": 60, "h": 3600}.get(match[2], 1)
            if least <= seconds <= 86400:
                return seconds
        raise UsageError(f"{flag} {text!r}: expected from {least:g} to 86400 seconds")

    def jobs(self) -> int | None:
        if (text := self.last("--jobs")) is None:
            return None
        if not re.fullmatch("[0-9]{1,3}", text.strip()) or not 1 <= int(text) <= 128:
            raise UsageError(f"--jobs {text!r}: expected a number from 1 to 128")
        return int(text)

    def ports(self) -> range:
        if (text := self.last("--ports")) is None:
            return PORTS
        match = re.fullmatch("([0-9]{1,5})-([0-9]{1,5})", text.strip())
        if not match or not 0 < int(match[1]) <= int(match[2]) < 65536:
            raise UsageError(f"--ports {text!r}: expected a range such as 20000-20099")
        return range(int(match[1]), int(match[2]) + 1)

    def environment(self) -> dict[str, str]:
        for text in self.every("-E"):
            if not re.match(r"[A-Za-z_][A-Za-z0-9_]*=", text):
                raise UsageError(f"-E {text!r}: expected NAME=VALUE")
        return dict(text.partition("=")[::2] for text in self.every("-E"))

    def reports(self) -> dict[str, str]:
        paths = {name: path for name in FORMATS if (path := self.last(f"--{name}")) is not None}
        for name, path in paths.items():
            check_writable(f"--{name}", path)
        if len({os.path.realpath(path) for path in paths.values()}) < len(paths):
            raise UsageError(f"each of --{', --'.join(paths)} needs a file of its own")
        return paths

    def path(self, flag: str) -> str | None:
        """What does not exist here may exist on the other hosts, and stays as it was typed."""
        path = self.last(flag)
        return os.path.abspath(path) if path and os.path.exists(path) else path


def check(given: Given) -> None:
    for option in OPTIONS:
        if option.refused and given.has(option.flag):
            raise UsageError(f"{option.flag} is refused: {option.help}")
    if len(given.operands) > 3:
        raise UsageError(f"unexpected {given.operands[3]!r} after provider, server and client")
    for operand in given.operands:
        if not operand.strip() or operand.startswith("-"):
            raise UsageError(f"{operand!r} is not the name of a provider or a host")
    if len(given.operands) == 3 and given.operands[2] not in LOOPBACK:
        if given.operands[1] in LOOPBACK and not given.has("-s"):
            raise UsageError(f"{given.operands[2]} cannot reach a server on loopback; "
                             "give this host's address with -s")
    if len(given.operands) < 2 and (path := given.last("--known-failures")) is not None:
        read_text("--known-failures", path)


def settle(given: Given) -> Settings:
    check(given)
    server, client, *_ = *given.operands[1:], LOOPBACK[0], LOOPBACK[0]
    exclusions = [each for text in given.every("-e") for each in excludes.parse(text, "-e")]
    exclusions += [each for path in given.every("-f") for each in excludes.read(path)]
    sets = ",".join(given.every("-t")).lower().replace(",", " ").split()
    return Settings(
        providers=given.operands[:1] or ["tcp", "udp"], server=server, client=client,
        sets=sets or ["quick"], exclusions=exclusions, negative=not given.has("-N"),
        list_only=given.has("--list"), directory=given.path("-p"),
        server_address=given.last("-s"), client_address=given.last("-c"),
        good_address=given.last("-g"), out_of_band=given.has("-b"),
        server_arguments=given.words("-L"), client_arguments=given.words("-C"),
        environment=given.environment(), delivery_complete=given.has("-U"), gdb=given.has("-G"),
        pin_core=given.last("--pin-core"), seconds=given.seconds("-T", 0.1) or 120,
        case_seconds=given.seconds("--timeout", 0.5), jobs=given.jobs(), ports=given.ports(),
        ssh=given.words("--ssh") or ["ssh"], strict=given.has("-S"),
        known_failures=given.path("--known-failures"), baseline=given.last("--baseline"),
        matrix=given.path("-u"), fork_each=given.has("-k"),
        verbosity=len(given.every("-v")), reports=given.reports(),
        is_forked=len(given.operands) < 2 and not given.has("-L", "-C", "-b", "-s", "-c", "-G"))
