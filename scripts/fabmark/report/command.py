"""The command line of `fabmark report`."""

import argparse
import os
from pathlib import Path
from typing import NoReturn

from ..cli import complain
from ..errors import UsageError
from ..output import printable
from . import write


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see 'fabmark report --help'")


def main(arguments: list[str]) -> int:
    parser = Parser(prog="fabmark report", epilog="See fabmark-report(7).",
                    description="Makes one self-contained HTML page from saved results.")
    parser.add_argument("results", nargs="+", metavar="[LABEL=]RESULTS",
                        help="a results file or directory; a label makes it a variant of its own")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE",
                        help="the page; - is standard output")
    parser.add_argument("--title", metavar="TEXT", help="the page's title")
    parser.add_argument("--anonymous", action="store_true",
                        help="leave out host names and addresses")
    parser.add_argument("--conformance", type=Path, action="append", default=[], metavar="FILE",
                        help="summarise this file of 'fabmark conform --json'; may be repeated")
    parser.add_argument("--figures", type=Path, metavar="DIR",
                        help="save each chart there, as SVG and PNG")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="save every result as CSV")
    given = parser.parse_intermixed_args(arguments)
    if not (given.output or given.figures or given.csv):
        parser.error("--output FILE.html is needed")

    sources: dict[str, list[Path]] = {}
    for operand in given.results:
        label, _, path = operand.partition("=")
        if not path or os.path.exists(operand):
            label, path = "", operand
        sources.setdefault(label.strip(), []).append(Path(path))
    for warning in write(sources.pop("", []), given.output, given.title, given.anonymous,
                         given.conformance, given.figures, given.csv, sources):
        complain(printable(warning))
    return 0
