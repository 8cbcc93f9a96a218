"""What the terminal shows. As with fabtests, all of it is YAML, so the rest is in comments."""

import json
import re
import time

from .results import FAILING, Row, Run

BORDER = "# " + "-" * 78
OUTPUT_LINES = 40
SHOWN_FROM = {"Pass": 3, "Notrun": 2, "Excluded": 2}  # the verbosity that gives their output


def comments(lines: list[str]) -> list[str]:
    return [f"# {part}".rstrip() for line in lines for part in line.split("\n")]


def scalar(text: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z/][ -~]*[!-9;-~]", text) and not re.search(": | #", text)
    return text if is_plain else json.dumps(text)


def header(verbosity: int) -> list[str]:
    return [] if verbosity else [f"# {'Test':<68}{'Result':>10}", BORDER]


def row_lines(row: Row, verbosity: int) -> list[str]:
    if not verbosity:
        return [f"{scalar(row.title) + ':':<70}{row.verdict:>10}"]
    lines = [f"- name:   {scalar(row.title)}",
             f"  timestamp: {time.strftime('%Y%m%d-%H%M%S+0000', time.gmtime(row.started))}",
             f"  result: {row.verdict}",
             f"  time:   {round(row.seconds)}"]
    skips = [case for case in row.cases if case.verdict in ("Notrun", "Excluded")]
    if verbosity >= 2 and skips:
        lines += ["  skipped:", *(f"    {json.dumps(case.name)}: {json.dumps(case.message)}"
                                  for case in skips)]
    if verbosity >= SHOWN_FROM.get(row.verdict, 1):
        for key, side in zip(("server", "client"), row.sides):
            # YAML takes the indentation of a block from its first line.
            lines += [f"  {key}_cmd: {scalar(side.command)}", f"  {key}_stdout: |",
                      *(f"    {line}" for line in side.output.lstrip().splitlines())]
    return lines


def totals(run: Run) -> list[str]:
    tests, cases = run.test_totals(), run.case_totals()
    failed = sum(tests[verdict] for verdict in FAILING)
    figures = [("Total Pass", tests["Pass"]),
               ("Total Notrun/Excluded", tests["Notrun"] + tests["Excluded"]),
               ("Total Fail", failed),
               *((f"  of which {verdict}", tests[verdict]) for verdict in FAILING[1:] if failed),
               ("Total Known", tests["Known"])]
    if tests["Pass"] + failed:
        figures.append(("Percentage of Pass", tests["Pass"] * 100 // (tests["Pass"] + failed)))
    words = {"Pass": "passed", "Notrun": "skipped", "Fail": "failed", "Timeout": "timed out",
             "Crash": "crashed", "Known": "known to fail"}
    return [BORDER, *(f"# {label:<50}{figure:>10}" for label, figure in figures),
            "# Cases: " + ", ".join(f"{cases[key]} {word}" for key, word in words.items()), BORDER]


def findings(run: Run) -> list[str]:
    """Known failures, those that have been mended, and last, nearest the prompt, the failures."""
    lines = []
    for label, wanted in (("Known", False), ("Now passes", True)):
        by_reason: dict[str | None, list[str]] = {}
        for row in run.rows:
            for case in row.cases:
                if case.is_mended if wanted else case.verdict == "Known":
                    by_reason.setdefault(case.known, []).append(f"  {row.title}, case {case.name}")
        for reason, places in by_reason.items():
            lines += ["", f"{label}{', though listed as known' * wanted}: {reason}", *places]
    for row in (row for row in run.rows if row.fails):
        lines += ["", f"{row.verdict}: {row.title}"]
        for case in (case for case in row.cases if case.fails):
            lines += [f"  case {case.name}: {case.result}",
                      *(f"    {line}" for line in case.explanation())]
        lines += [f"  {line}" for line in row.output(OUTPUT_LINES)]
    return comments(lines)
