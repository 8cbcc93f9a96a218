"""Taking host names and addresses out of the records, before anything is made from them."""

import functools
import ipaddress
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from ..results import Process, Results, group, items, table
from ..results_yaml import VALUED, Record

# Fields whose words are fabmark's own, and stay even if a host has the same name.
VOCABULARY = frozenset("type program role op direction provider tool verdict machine".split())
# A version can look like an address.
VERSIONS = frozenset("kernel firmware driver runtime os version libfabric fabmark".split())
ADDRESS_OPTIONS = ("-s", "-O", "--source", "--oob-address")
WORD_OPTIONS = (*VALUED, "-S", "--size", "-d", "--domain", "--iface", "--format", "--case")
NAMES_A_HOST = re.compile("HOST|ADDR|SERVER|NODE|PEER")
QUANTITY = re.compile(r"[\d.]+(e\d+|[kmgt]i?b?|b|[mun]?s|min|h)?|0x[\da-f]+", re.IGNORECASE)
HOST_NAME = re.compile(r"(?:[\w.-]+@)?(\w[\w.-]*)")
NAMED_IN_ERROR = re.compile(r"(?:resolve '|(?:answered on|server on|host|hostname|cannot reach"
                            r"|connection to|cannot use) (?=\S+(?::| port )))([\w.@-]+)")
WORD_START = "(?:(?<![a-z0-9])|(?<=-[so]))"  # a value may be joined to -s or -O
ADDRESS = re.compile(f"(?P<colons>{WORD_START}" r"""
      (?:[0-9a-f]{0,4}:){2,19} (?:\d{1,3}(?:\.\d{1,3}){3}|[0-9a-f]{0,5}))
    | (?<![\d.])\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d)
    | (?<=IB-)0x[0-9a-f]+ | \benx[0-9a-f]{12}""", re.IGNORECASE | re.VERBOSE)
DOMAIN_NAME = (r"(?<![.-])(?:[a-z0-9-]{1,63}\.){1,8}(?:com|net|org|edu|gov|mil|io|local|localdomain"
               r"|lan|internal|corp|cluster|cloud|example|test|invalid|(?:ac|co)\.[a-z]{2})")


def words_of(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError:
        return line.split()


def remote(words: list[str]) -> tuple[str, str] | None:
    """The host and the command, if these words are the launcher's spelling of a remote one."""
    is_program = any(os.path.basename(word).startswith("fi_") for word in words[:-2])
    if len(words) > 2 and not is_program and re.search(r"(^|[ /])(fi_\w+|\w+_test)\b", words[-1]):
        return words[-2], words[-1]
    return None


def hosts_in(words: list[str], known: set[str]) -> Iterator[str]:
    """Any bare word may be the host, unless it is known to be an option's value."""
    if far := remote(words):
        yield far[0]
        words = words_of(far[1])
    while words and re.match(r"\w+=", words[0]):
        yield from hosts_in_environment(dict([words[0].partition("=")[::2]]))
        words = words[1:]
    for before, word in zip(words, words[1:]):
        flag, value = word.partition("=")[::2] if word.startswith("--") else (word[:2], word[2:])
        if flag in ADDRESS_OPTIONS:
            yield value
        elif before in ADDRESS_OPTIONS or not (before in WORD_OPTIONS or word.lower() in known):
            yield word


def hosts_in_environment(environment: Record) -> Iterator[str]:
    for name, value in environment.items():
        if NAMES_A_HOST.search(name):
            yield from re.split(r"[\s,;:/]+", str(value))


def hosts_of(process: Process, known: set[str]) -> Iterator[object]:
    run = process.run
    for host in (process.host("client"), process.host("server"), *items(run.get("ranks"))):
        yield table(host).get("name")
    yield from (table(run.get("variables")).get(name) for name in ("source", "oob-address"))
    yield from hosts_in([str(word) for word in items(run.get("command"))], known)
    for line in table(process.plan.get("commands")).values():
        yield from hosts_in(words_of(str(line or "")), known)
    for environment in (run.get("environment"), process.plan.get("server_environment")):
        yield from hosts_in_environment(table(environment))
    # A run that fails early leaves only its message to name the host.
    yield from NAMED_IN_ERROR.findall(process.failure or "")


class Mask:
    """Gives each host and address a number of its own, so that unlike set-ups stay unlike."""

    def __init__(self, processes: Sequence[Process], checks: Sequence[Record]) -> None:
        known = {value.lower() for process in processes
                 for name, value in table(process.run.get("variables")).items()
                 if isinstance(value, str) and f"--{name}" not in ADDRESS_OPTIONS}
        found = [host for process in processes for host in hosts_of(process, known)]
        for check in checks:
            found += [check["server"], check["client"]]
            for run in check["runs"]:
                known.update(" ".join(run["names"]).lower().split())
                found += [host for line in run["commands"]
                          for host in hosts_in(words_of(line), known)]
        self.hosts: dict[str, str] = {}
        self.addresses: dict[str, str] = {}
        for word in dict.fromkeys(word for word in found if isinstance(word, str)):
            if (match := HOST_NAME.fullmatch(word)) and not QUANTITY.fullmatch(match[1]):
                self.host(match[1].rstrip("."))
        for name, alias in list(self.hosts.items()):
            self.hosts.setdefault(name.partition(".")[0], alias)
        names = "".join(f"{re.escape(name)}(?:\\.[a-z][a-z0-9-]*)*|"
                        for name in sorted(self.hosts, key=len, reverse=True)
                        if not name.isdigit())
        self.names = re.compile(f"{WORD_START}(?:{names}{DOMAIN_NAME})(?![a-z0-9])", re.IGNORECASE)
        self.text = functools.cache(self._text)

    def host(self, name: str) -> str:
        return self.hosts.setdefault(name.lower(), f"host-{len(self.hosts) + 1}")

    def address(self, match: re.Match[str]) -> str:
        text, after = match[0], ""
        # A time of day and a PCI address have colons too; hardware addresses have more.
        if match["colons"] and text.count(":") < 5:
            text = re.sub(r"(?<!:):(\d{5})?$", "", text)
            after = match[0][len(text):]
            try:
                ipaddress.ip_address(re.sub("^:(?!:)", "", text))
            except ValueError:
                return match[0]
        return self.addresses.setdefault(text.lower(), f"address-{len(self.addresses) + 1}") + after

    def _text(self, text: str, is_version: bool = False) -> str:
        text = self.names.sub(lambda match: self.host(match[0]), text)
        text = text if is_version else ADDRESS.sub(self.address, text)
        return re.sub(r"(?<![\w.-])[\w.-]+@(?=\[?(host|address)-\d)", "", text)

    def command(self, line: str) -> str:
        """The options of ssh can name more hosts, so they go."""
        far = remote(words_of(line))
        return self.text(shlex.join(["ssh", *far]) if far else line)

    def value(self, value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            if name == "commands":
                return {side: line and self.command(str(line)) for side, line in value.items()}
            return {key: self.value(each, key) for key, each in value.items()}
        if isinstance(value, list):
            return [self.value(each, name) for each in value]
        if isinstance(value, str) and name not in VOCABULARY:
            return self.text(value, name in VERSIONS)
        return value

    def results(self, data: Results) -> Results:
        # A result holds only numbers and fabmark's own words.
        processes = [Process(self.text(os.path.basename(each.path)), each.line,
                             self.value(each.run), each.results, self.value(each.end))
                     for each in data.processes]
        folders = re.compile(r"^.*/(?=[^/]*:\d+: )")
        return Results(processes, group(processes),
                       [self.text(folders.sub("", warning)) for warning in data.warnings])
