"""The results as JSON, JUnit XML and TAP."""

import json
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from xml.etree import ElementTree

from ..output import printable
from ..resources import version
from .results import VERDICTS, Case, Results, Row, Run

JSON_FORMAT = 1
OUTPUT_LINES = 400
JUNIT_TAGS = {"Fail": "failure", "Timeout": "error", "Crash": "error",
              "Known": "skipped", "Notrun": "skipped", "Excluded": "skipped"}


def timestamp(when: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(when))


def json_totals(totals: Counter[str]) -> dict[str, int]:
    return {verdict.lower(): totals[verdict] for verdict in VERDICTS}


def json_test(row: Row) -> dict[str, object]:
    return {"name": row.test.name, "set": row.test.set, "title": row.title,
            "verdict": row.verdict.lower(), "seconds": round(row.seconds, 3),
            "cases": [{**asdict(case), "verdict": case.verdict.lower()} for case in row.cases],
            "sides": [asdict(side) for side in row.sides]}


def json_run(run: Run) -> dict[str, object]:
    versions = (case.libfabric for row in run.rows for case in row.cases)
    return {"provider": run.provider, "libfabric": next(filter(None, versions), None),
            "totals": {"tests": json_totals(run.test_totals()),
                       "cases": json_totals(run.case_totals())},
            "tests": [json_test(row) for row in run.rows]}


def as_json(results: Results) -> str:
    return json.dumps({
        "type": "conformance", "format": JSON_FORMAT, "version": version(),
        "started": timestamp(results.started) + "Z", "seconds": round(results.seconds, 3),
        "server": results.server, "client": results.client, "sets": results.sets,
        "strict": results.strict, "runs": [json_run(run) for run in results.runs]}, indent=1) + "\n"


def add_testcase(suite: ElementTree.Element, row: Row, case: Case) -> None:
    # Viewers split a class name at its dots, so addresses stay out of it.
    testcase = ElementTree.SubElement(
        suite, "testcase", classname=f"{suite.get('name')}.{row.test.name}",
        name=printable(case.name), time=f"{case.seconds:.3f}")
    if tag := JUNIT_TAGS.get(case.verdict):
        detail = ElementTree.SubElement(testcase, tag, message=printable(case.message))
        if case.fails:
            detail.set("type", case.verdict.lower())
            detail.text = printable("\n".join(case.explanation()))
    if case.fails or case.is_mended:
        lines = row.output(OUTPUT_LINES) if case.fails else [case.message]
        ElementTree.SubElement(testcase, "system-out").text = printable("\n".join(lines))


def as_junit(results: Results) -> str:
    root = ElementTree.Element("testsuites", name="fabmark conform", time=f"{results.seconds:.3f}")
    for run in results.runs:
        suite = ElementTree.SubElement(
            root, "testsuite", name=printable(run.provider), timestamp=timestamp(results.started),
            hostname=printable(results.server), time=f"{sum(r.seconds for r in run.rows):.3f}")
        for row in run.rows:
            for case in row.cases:
                add_testcase(suite, row, case)
    for element in (root, *root):
        for count, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error"),
                           ("skipped", "skipped")):
            element.set(count, str(len(element.findall(f".//{tag}"))))
    ElementTree.indent(root)
    # ASCII with character references is right whatever encoding standard output has.
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root).decode()}\n'


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def tap_point(number: int, row: Row, case: Case) -> list[str]:
    name = one_line(f"{row.title}: {case.name}").replace("\\", "\\\\").replace("#", "\\#")
    line = f"{'not ' * (case.fails or case.verdict == 'Known')}ok {number} - {name}"
    if case.fails:
        details = "\n".join([*case.explanation(), *row.output(OUTPUT_LINES)])
        return [line, *(f"# {detail}" for detail in printable(details).split("\n"))]
    if case.verdict in ("Notrun", "Excluded"):
        return [f"{line} # SKIP {one_line(case.message)}"]
    # TAP's consumers flag a TODO that passes.
    return [f"{line} # TODO {one_line(case.message)}" if case.known else line]


def as_tap(results: Results) -> str:
    points = [(row, case) for run in results.runs for row in run.rows for case in row.cases]
    lines = [line for number, point in enumerate(points, 1) for line in tap_point(number, *point)]
    return "\n".join(["TAP version 13", f"1..{len(points)}", *lines, ""])


FORMATS: dict[str, tuple[str, Callable[[Results], str]]] = {
    "junit": ("JUnit XML", as_junit), "tap": ("TAP", as_tap), "json": ("JSON", as_json)}
