"""From what the programs printed, and how they ended, to cases."""

import errno
import json
import re
import signal
from dataclasses import replace
from typing import Any

from ..launcher import Side
from .results import BROKEN, RESULTS, WHOLE, Case

Record = dict[str, Any]
UNSUPPORTED = errno.ENODATA
GDB_SIGNAL = re.compile(r"^Program terminated with signal (SIG\w+)", re.MULTILINE)
# gdb repeats these for every case, which would crowd out a backtrace.
GDB_CHATTER = re.compile(r"(\[Thread debugging using|Using host libthread_db|Reading symbols from|"
                         r"\[Inferior \d+ \(process \d+\) exited).*\n")


def record_of(line: str) -> Record | None:
    if '"type"' not in line:
        return None
    # A provider may have printed something of its own without ending the line.
    try:
        record = json.loads(line[max(0, line.find('{"type"')):])
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) and "type" in record else None


def text_in(record: object, *keys: str) -> str | None:
    for key in keys:
        record = record.get(key) if isinstance(record, dict) else None
    return None if record is None else str(record)


def case_of(record: Record) -> Case:
    case = Case(str(record.get("name")), str(record.get("result")))
    for key in ("reason", "page", "rule", "provider", "libfabric", "known"):
        setattr(case, key, text_in(record, key))
    if isinstance(seconds := record.get("seconds"), (int, float)) and 0 <= seconds < 1e9:
        case.seconds = seconds
    if case.result not in RESULTS:
        return replace(case, result="fail", reason=f"gave the unknown result {case.result!r}")
    return case


def in_words(record: Record) -> str:
    if record["type"] == "case":
        case = case_of(record)
        return f"{case.name}: {case.result}" + (f": {case.reason}" if case.reason else "")
    if record["type"] == "result":
        return f"{record.get('size')} bytes: {record.get('mb_per_s')} MB/s"
    return text_in(record, "error") or ""


class Account:
    """One side's story."""

    def __init__(self, side: Side) -> None:
        self.side = side
        lines = GDB_CHATTER.sub("", side.stdout).split("\n")
        self.lines = [(line, record_of(line)) for line in lines]
        self.cases = [case_of(record) for record in self.records("case")]
        self.end = next(reversed(self.records("end")), None)
        self.error = text_in(self.end, "error")
        self.status = side.status
        if self.end and side.status < 0 and self.end.get("status") == 128 - side.status:
            self.status = 128 - side.status  # an errno, which ssh cannot tell from a signal

    def records(self, kind: str) -> list[Record]:
        return [record for _, record in self.lines if record and record["type"] == kind]

    def output(self) -> str:
        lines = [in_words(record) if record else line for line, record in self.lines
                 if not (record is self.end and self.error and self.error in self.side.stderr)]
        return "\n".join(filter(None, [*lines, self.side.stderr.rstrip()]))

    def last_words(self) -> str:
        return self.error or self.side.stderr.strip().rpartition("\n")[2][:500] or "no reason given"

    def ending(self, seconds: float) -> tuple[str, str | None]:
        """The result and reason that follow from how the process ended."""
        where = f" after case {self.cases[-1].name}" if self.cases and not self.end else ""
        if self.side.stopped == "timeout":
            return "timeout", f"still running after {seconds:g} s; stopped{where}"
        if self.side.stopped:
            return "fail", "still running after its peer had ended"
        if self.status < 0:
            return "crash", f"killed by signal {-self.status} ({describe(-self.status)}){where}"
        if not self.end:
            if caught := GDB_SIGNAL.search(self.side.stdout):
                return "crash", f"killed by {caught[1]}{where}"
            return "fail", (f"exited with status {self.status}{where} and no end record: "
                            f"{self.last_words()}")
        if self.status == 0:
            return "pass", None
        result = {UNSUPPORTED: "skip", errno.ETIMEDOUT: "timeout"}.get(self.status, "fail")
        return result, self.error or f"exited with status {self.status}: {self.last_words()}"

    def is_orderly(self) -> bool:
        return bool(self.end) and self.status >= 0 and not self.side.stopped


def describe(number: int) -> str:
    return (number < signal.NSIG and signal.strsignal(number)) or "unknown"


def roles(accounts: list[Account]) -> list[str]:
    if len(accounts) > 2:
        return [f"process {number}" for number in range(1, len(accounts) + 1)]
    return ["server", "client"]


def whole_case(accounts: list[Account], seconds: float) -> Case:
    """The command as one case."""
    endings = [account.ending(seconds) for account in accounts]
    results = {result for result, _ in endings}
    result = "fail" if results == {"pass", "skip"} else max(results, key=RESULTS.index)
    reason = endings[0][1]
    if len(set(endings)) > 1:
        reason = "; ".join(f"{role}: {why or what}"
                           for role, (what, why) in zip(roles(accounts), endings))
    # With --local, a benchmark's client outlives a server that crashes, and reports it.
    if result == "fail" and "the local server ended by signal" in (reason or ""):
        result = "crash"
    run = next((run for each in reversed(accounts) for run in each.records("run")), None)
    return Case(WHOLE, result, reason, provider=text_in(run, "provider"),
                libfabric=text_in(run, "hosts", "client", "libfabric"))


def merged_cases(accounts: list[Account]) -> list[Case]:
    """Both sides should agree. Where they do not, the worse verdict stands."""
    cases: dict[str, Case] = {}
    for case in (case for account in reversed(accounts) for case in account.cases):
        cases[case.name] = max(cases.get(case.name, case), case,
                               key=lambda each: (each.fails, RESULTS.index(each.result)))
    return list(cases.values())


def judge_program(accounts: list[Account], seconds: float, strict: bool) -> list[Case]:
    cases, whole = merged_cases(accounts), whole_case(accounts, seconds)
    if not cases and whole.result == "pass":
        return [replace(whole, result="fail", reason="exited with status 0 but reported no case")]
    if not cases:
        return [whole]
    is_explained = all(account.is_orderly() for account in accounts) and any(
        case.fails or (strict and case.result in BROKEN) for case in cases)
    return [*cases, whole] if whole.result in BROKEN and not is_explained else cases


def judge_negative(account: Account, seconds: float) -> Case:
    whole = whole_case([account], seconds)
    whole.rule = f"a host name that does not resolve gives status {UNSUPPORTED}"
    if whole.result == "skip":
        return replace(whole, result="pass", reason=None)
    if whole.result == "pass":
        return replace(whole, result="fail", reason=f"expected status {UNSUPPORTED}, found 0")
    return whole


def apply_strictness(cases: list[Case]) -> None:
    nothing_ran = all(case.result == "skip" for case in cases)
    for case in cases:
        if case.verdict == "Known":
            case.objection = "-S allows no known failure"
        elif nothing_ran:
            case.objection = "-S allows no test to be skipped whole"
