"""Holding a run to what passed in an earlier one."""

import json

from ..errors import UsageError
from ..output import read_text
from .reports import JSON_FORMAT
from .results import WHOLE, Case

Baseline = dict[tuple[str, str], list[str]]  # provider and test to the cases that passed
OBJECTION = "it passed in the baseline"


def read(path: str, providers: list[str]) -> Baseline:
    try:
        saved = json.loads(read_text("--baseline", path))
        if saved["format"] != JSON_FORMAT:
            raise UsageError(f"--baseline {path!r}: its format is {saved['format']!r}, "
                             f"and this fabmark reads {JSON_FORMAT}")
        baseline = {(run["provider"].lower(), test["name"]):
                    [str(case["name"]) for case in test["cases"] if case["result"] == "pass"]
                    for run in saved["runs"] for test in run["tests"]}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise UsageError(f"--baseline {path!r}: not a file from 'fabmark conform --json' "
                         f"({type(error).__name__}: {error})") from error
    covered = sorted({provider for provider, _ in baseline})
    if not any(provider.lower() in covered for provider in providers):
        raise UsageError(f"--baseline {path!r}: it has results for {', '.join(covered) or 'none'},"
                         f" not for {' or '.join(providers)}")
    return baseline


def apply(passed: list[str], cases: list[Case]) -> None:
    # A program that broke off has failed already, and its remaining cases would only be noise.
    if not any(case.name == WHOLE and case.fails for case in cases):
        reported = {case.name for case in cases}
        cases += [Case(name, "skip", "the program did not report it")
                  for name in passed if name not in reported]
    for case in cases:
        if case.name in passed and case.result != "pass":
            case.objection = OBJECTION
