"""What a report shows of `fabmark conform --json`."""

import json

from ..conform.reports import JSON_FORMAT
from ..conform.results import FAILING, VERDICTS
from ..errors import UsageError
from ..output import read_text
from ..results_yaml import Record

NOTABLE = [verdict.lower() for verdict in (*FAILING, "Known")]


def digest(run: Record) -> Record:
    totals = {level: {verdict: int(run["totals"][level][verdict.lower()]) for verdict in VERDICTS}
              for level in ("tests", "cases")}
    cases = [{"test": test["name"], "case": case["name"], "verdict": case["verdict"].capitalize(),
              "reason": "; ".join(filter(None, map(case.get, ("reason", "known", "objection")))),
              "rule": ": ".join(filter(None, map(case.get, ("page", "rule"))))}
             for test in run["tests"] for case in test["cases"] if case["verdict"] in NOTABLE]
    return {"provider": run["provider"], "libfabric": run["libfabric"], "totals": totals,
            "failed": sum(totals["cases"][verdict] for verdict in FAILING),
            "cases": sorted(cases, key=lambda case: VERDICTS.index(case["verdict"])),
            "names": [str(test["name"]) for test in run["tests"]],
            "commands": [str(side["command"]) for test in run["tests"] for side in test["sides"]]}


def read(path: str) -> Record:
    try:
        saved = json.loads(read_text("--conformance", path))
        if (saved["type"], saved["format"]) != ("conformance", JSON_FORMAT):
            raise ValueError(f"type {saved['type']!r}, format {saved['format']!r}")
        return {**{name: str(saved[name]) for name in ("started", "server", "client")},
                "sets": ", ".join(saved["sets"]), "strict": bool(saved["strict"]),
                "runs": [digest(run) for run in saved["runs"]]}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise UsageError(f"--conformance {path!r}: expected what 'fabmark conform --json' saves, "
                         f"in format {JSON_FORMAT} ({error!r:.200})") from error
