"""Choosing the subcommand, and turning its end into an exit status."""

import contextlib
import importlib
import io
import os
import signal
import sys
from typing import NoReturn

from .errors import Error, Interrupted, OutputError, UsageError
from .output import write
from .resources import version

# Each module has main(arguments) -> exit status, and is imported only when it is used.
SUBCOMMANDS = {
    "conform": (".conform.command", "check a provider against libfabric's manual"),
    "measure": (".measure", "run a plan of benchmarks, and write the results and their report"),
    "compare": (".compare", "say what became faster or slower between two sets of results"),
    "report": (".report.command", "make one HTML page of charts and tables from results"),
    "tune": (".tune.command", "find the settings that make a benchmark fastest"),
}


def usage() -> str:
    return "\n".join([
        "Usage: fabmark SUBCOMMAND [ARGUMENT]...",
        "  or:  fabmark SUBCOMMAND --help",
        "",
        "Runs sets of fabmark's programs, on this host or over ssh.",
        "",
        "Subcommands:",
        *(f"  {name:<12}{summary}" for name, (_, summary) in SUBCOMMANDS.items()),
        "",
        "The manual has a page for each, such as fabmark-conform(7)."])


def dispatch(arguments: list[str]) -> int:
    name = arguments[0] if arguments else None
    if name in ("-h", "--help", "--version"):
        write(sys.stdout, f"fabmark {version()}\n" if name == "--version" else f"{usage()}\n")
        return 0
    if name is None:
        raise UsageError(f"a subcommand is needed\n{usage()}")
    if name not in SUBCOMMANDS:
        raise UsageError(f"no subcommand {name!r}; there is: {', '.join(SUBCOMMANDS)}")
    return int(importlib.import_module(SUBCOMMANDS[name][0], __package__).main(arguments[1:]))


def complain(text: object) -> None:
    with contextlib.suppress(OSError):
        print(f"fabmark: {text}", file=sys.stderr, flush=True)


def end_by(number: int) -> NoReturn:
    """Only death by the signal stops a calling shell's loop."""
    complain(f"interrupted by {signal.Signals(number).name}")
    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    sys.exit(128 + number)


def main() -> NoReturn:
    # Python has None for a stream that was closed at the start.
    sys.stderr = sys.stderr or open(os.devnull, "w")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        if not sys.stdout:
            raise OutputError("standard output is closed")
        sys.exit(dispatch(sys.argv[1:]))
    except Error as error:
        complain(error)
        sys.exit(error.status)
    except Interrupted as interruption:
        end_by(interruption.signal)
    except KeyboardInterrupt:
        end_by(signal.SIGINT)
