"""The command line of `fabmark measure`."""

import getopt
import textwrap
from dataclasses import dataclass, replace

from . import plan
from .conform import options as conform
from .conform.options import Option
from .errors import UsageError
from .launcher import LOOPBACK
from .plan import Options, Plan

SHARED = {option.flag: option for option in conform.OPTIONS}
OPTIONS = [
    Option("--output", "DIR", "where results.jsonl and report.html go; it resumes what is there"),
    Option("--plan", "FILE", "a TOML file with programs, options and variants"),
    Option("--repeats", "N", f"fresh processes for each point (the plan's, or {plan.REPEATS})"),
    Option("--options", "ARGUMENTS", "more arguments for every program, such as '-S l:8,1m'"),
    SHARED["-L"], SHARED["-C"], SHARED["-E"], SHARED["-p"],
    Option("-s", "ADDRESS", "the server's address; by default the programs choose the path"),
    Option("-c", "ADDRESS", "the client's address"),
    Option("-T", "SECONDS", "end a process after this long (600)"),
    SHARED["--ports"], SHARED["--ssh"],
    Option("--title", "TEXT", "the report's title"),
    Option("--anonymous", "", "leave host names and addresses out of the report"),
    Option("--no-report", "", "only measure, which needs neither matplotlib nor Jinja2"),
    Option("--list", "", "print the points and their commands, and measure nothing"),
    SHARED["-h"], SHARED["--help"],
]


def usage() -> str:
    rows = [textwrap.fill(option.help, 100, subsequent_indent=" " * 24,
                          initial_indent=f"  {option.flag} {option.value}".ljust(24))
            for option in OPTIONS]
    return "\n".join([
        "Usage: fabmark measure [PROVIDER [SERVER [CLIENT]]] --output DIR [OPTION]...", "",
        "Runs a plan of benchmarks in fresh processes, and writes the results and their report.",
        "Without a PROVIDER, or with auto, the programs choose. SERVER and CLIENT are reached",
        "with ssh, and are this host if left out.", "", *rows, "",
        "The exit status is the number of failed points, up to 100. See fabmark-measure(7).", ""])


class Given(conform.Given):
    def __init__(self, arguments: list[str]) -> None:
        short = "".join(o.flag[1] + ":" * bool(o.value) for o in OPTIONS if len(o.flag) == 2)
        long = [o.flag[2:] + "=" * bool(o.value) for o in OPTIONS if len(o.flag) > 2]
        try:
            self.pairs, self.operands = getopt.gnu_getopt(arguments, short, long)
        except getopt.GetoptError as error:
            raise UsageError(f"{error}; see 'fabmark measure --help'") from error


@dataclass(frozen=True)
class Settings:
    plan: Plan  # with what the command line adds to it
    server: str
    client: str
    server_address: str | None
    client_address: str | None
    seconds: float
    ports: range
    ssh: list[str]
    output: str
    anonymous: bool
    with_report: bool
    list_only: bool


def settle_plan(given: Given) -> Plan:
    path, repeats = given.last("--plan"), given.last("--repeats")
    base = Plan() if path is None else plan.read(path)
    more = Options(*(plan.allowed(flag, given.words(flag)) for flag in ("--options", "-L", "-C")))
    provider = given.operands[0] if given.operands else None
    return replace(
        base, title=given.last("--title") or base.title,
        repeats=base.repeats if repeats is None else plan.count_repeats("--repeats", repeats),
        variants=tuple(replace(variant, provider=variant.provider or provider,
                               options=variant.options + more,
                               environment={**given.environment(), **variant.environment},
                               directory=variant.directory or given.path("-p"))
                       for variant in base.variants))


def settle(given: Given) -> Settings:
    conform.check(given)
    if not given.last("--output") and not given.has("--list"):
        raise UsageError("--output DIR is needed; see 'fabmark measure --help'")
    server, client, *_ = *given.operands[1:], LOOPBACK[0], LOOPBACK[0]
    return Settings(
        plan=settle_plan(given), server=server, client=client, server_address=given.last("-s"),
        client_address=given.last("-c"), seconds=given.seconds("-T", 0.1) or 600,
        ports=given.ports(), ssh=given.words("--ssh") or ["ssh"],
        output=given.last("--output") or "", anonymous=given.has("--anonymous"),
        with_report=not given.has("--no-report"), list_only=given.has("--list"))
