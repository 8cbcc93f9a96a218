"""The command line, on which whatever is not the tuner's belongs to the program."""

import os
import re
import textwrap
from dataclasses import dataclass

from ..conform import options as conform
from ..conform.options import Option
from ..errors import UsageError
from ..launcher import LOOPBACK, PORTS, Host
from . import knobs

PROGRAM = "fi_rma_bw"
SECONDS, SECONDS_PER_SIZE = 45.0, 5.0

OPTIONS = [
    Option("--output", "NAME", "write NAME.rules and NAME.env; the default is "
           "PROGRAM-PROVIDER-OPERATION"),
    Option("--budget", "SECONDS", f"aim to end after this long ({SECONDS:g}, or "
           f"{SECONDS_PER_SIZE:g} per size if that is more)"),
    Option("--no-knobs", "", "leave the provider's FI_* variables alone"),
    Option("--server", "HOST", "run the server there, over ssh; the default is this host"),
    Option("--client", "HOST", "the same for the client"),
    Option("--address", "ADDRESS", "where the client finds the server; the default is its HOST"),
    Option("--server-options", "TEXT", "more options for the server alone"),
    Option("--client-options", "TEXT", "more options for the client alone"),
    Option("-E", "NAME=VALUE", "set an environment variable for both sides"),
    Option("--bin", "DIR", "where the programs are; the default is beside fabmark, then PATH"),
    Option("--ports", "FIRST-LAST", f"ports for the pair to meet on ({PORTS[0]}-{PORTS[-1]})"),
    Option("--ssh", "COMMAND", "how to reach other hosts (ssh)"),
    Option("-h", "", "print this help"),
    Option("--help", "", "the same"),
]
REFUSED = {
    "--sweep|--interactive": "the tuner sets the variables itself",
    "--rules|--use-rules": "tuning starts from the defaults; --output names the file to write",
    "--format|-m|--machine-readable|--output|--show-config|--expect-error":
        "the tuner reads the program's output itself",
    "-[BP][0-9]*|-[bE][0-9]*|--port|--peer-port|--oob|--persistent":
        "the tuner starts each pair itself; see --ports",
}


@dataclass(frozen=True)
class Request:
    program: str
    arguments: list[str]
    server: str
    client: str
    address: str
    server_arguments: list[str]
    client_arguments: list[str]
    is_forked: bool  # whether --local can stand for a server and a client
    environment: dict[str, str]
    directory: str | None
    ports: range
    ssh: list[str]
    output: str | None
    seconds: float | None
    tries_knobs: bool


def usage() -> str:
    rows = [textwrap.fill(option.help, 100, subsequent_indent=" " * 26,
                          initial_indent=f"  {option.flag} {option.value}".ljust(26))
            for option in OPTIONS]
    return "\n".join([
        "Usage: fabmark tune [OPTION]... [PROGRAM] [ITS OPTION]...", "",
        f"Finds the settings that make a benchmark fastest; without one, {PROGRAM}.",
        "Writes a rules file, and an environment for a shell to source.", "", *rows, "",
        "What the program is given explicitly is left alone. See fabmark-tuning(7).", ""])


class Given(conform.Given):
    """Takes the tuner's options from anywhere on the line; the operands are all the rest."""

    def __init__(self, arguments: list[str]) -> None:
        self.pairs, self.operands = [], []
        known, words = {option.flag: option for option in OPTIONS}, iter(arguments)
        for word in words:
            flag, equals, value = word.partition("=") if word.startswith("--") else (word, "", "")
            if flag not in known:
                self.operands += [word] * (word != "--")
                continue
            if known[flag].value and not equals:
                value = next(words, "")
            if bool(known[flag].value) != bool(value.strip()):
                raise UsageError(f"{flag} takes {known[flag].value or 'no value'}; "
                                 "see 'fabmark tune --help'")
            self.pairs.append((flag, value))

    def host(self, flag: str) -> str:
        name = (self.last(flag) or LOOPBACK[0]).strip()
        if name.startswith("-"):
            raise UsageError(f"{flag} {name!r}: that is not the name of a host")
        return name


def check_arguments(words: list[str]) -> None:
    for word in words:
        for pattern, why in REFUSED.items():
            if re.fullmatch(f"({pattern})(=.*)?", word):
                raise UsageError(f"{word} is refused: {why}")


def settle(given: Given) -> Request:
    words, directory = given.operands, given.path("--bin")
    program = words.pop(0) if words and not words[0].startswith("-") else PROGRAM
    if "/" in program:
        directory, program = os.path.split(os.path.abspath(program))
    server, client = given.host("--server"), given.host("--client")
    if Host(server).is_local and not Host(client).is_local and not given.has("--address"):
        raise UsageError(f"{client} cannot reach a server on loopback; give this host's address "
                         "with --address")
    is_forked = Host(server).is_local and Host(client).is_local and not given.has(
        "--address", "--server-options", "--client-options")
    if "--local" in words and not is_forked:
        raise UsageError("--local starts its own server, so it takes no hosts or options per side")
    per_side = given.words("--server-options"), given.words("--client-options")
    check_arguments([*words, *per_side[0], *per_side[1]])
    # ssh passes on no variable, and a knob that only one side had would be measured as two.
    inherited = {name: value for name, value in os.environ.items() if name in knobs.NAMES}
    return Request(
        program=program, arguments=[word for word in words if word != "--local"], server=server,
        client=client, address=given.host("--address") if given.has("--address") else
        Host(server).address, server_arguments=per_side[0], client_arguments=per_side[1],
        is_forked=is_forked, environment={**inherited, **given.environment()},
        directory=directory, ports=given.ports(), ssh=given.words("--ssh") or ["ssh"],
        output=given.last("--output"), seconds=given.seconds("--budget", 1),
        tries_knobs=not given.has("--no-knobs"))
