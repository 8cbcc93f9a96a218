"""What a run found: cases, the tests that hold them, and their totals."""

from collections import Counter
from dataclasses import dataclass, field

from .sets import Test

RESULTS = ("skip", "pass", "fail", "timeout", "crash")  # from the least telling to the most
BROKEN = RESULTS[2:]
FAILING = ("Fail", "Timeout", "Crash")
# A test takes the first of these verdicts that one of its cases has.
VERDICTS = ("Crash", "Timeout", "Fail", "Known", "Pass", "Notrun", "Excluded")
WHOLE = "program"  # the name of a case that stands for the whole command


@dataclass
class Case:
    name: str
    result: str  # one of RESULTS, or "excluded"
    reason: str | None = None
    page: str | None = None
    rule: str | None = None
    provider: str | None = None
    libfabric: str | None = None
    seconds: float = 0.0
    known: str | None = None
    objection: str | None = None  # why the runner fails it, whatever the program made of it
    reproduce: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        if self.result in BROKEN:
            return "Known" if self.known and not self.objection else self.result.capitalize()
        if self.objection:
            return "Fail"
        return {"pass": "Pass", "skip": "Notrun", "excluded": "Excluded"}[self.result]

    @property
    def fails(self) -> bool:
        return self.verdict in FAILING

    @property
    def is_mended(self) -> bool:
        return self.result == "pass" and bool(self.known)

    @property
    def message(self) -> str:
        known = self.known and f"{'now passes, but listed as a ' * self.is_mended}known failure: "
        return "; ".join(filter(None, [self.reason, known and f"{known}{self.known}",
                                       self.objection]))

    def explanation(self) -> list[str]:
        rule = ": ".join(filter(None, [self.page, self.rule]))
        return [*self.message.splitlines(), *([f"rule: {rule}"] if rule else []),
                *(["reproduce with:"] if self.reproduce else []),
                *(f"  {line}" for line in self.reproduce)]


@dataclass(frozen=True)
class Transcript:
    role: str  # server or client; "local" where one process gives the output of both
    command: str
    status: int
    output: str


@dataclass(frozen=True)
class Row:
    """One test's command on one provider."""
    test: Test
    title: str
    cases: list[Case]
    started: float
    seconds: float = 0.0
    sides: list[Transcript] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        return min((case.verdict for case in self.cases), key=VERDICTS.index)

    @property
    def fails(self) -> bool:
        return self.verdict in FAILING

    def output(self, most_lines: int) -> list[str]:
        lines = []
        for side in self.sides:
            text = side.output.splitlines()
            if len(text) > most_lines:
                half = most_lines // 2
                text[half:-half] = [f"[{len(text) - 2 * half} lines left out; -v shows them]"]
            who = "both sides'" if side.role == "local" else side.role
            lines += [f"{who} output (status {side.status}):", *(f"  {line}" for line in text)]
        return lines


@dataclass(frozen=True)
class Run:
    """Every test on one provider."""
    provider: str
    rows: list[Row] = field(default_factory=list)

    def test_totals(self) -> Counter[str]:
        return Counter(row.verdict for row in self.rows)

    def case_totals(self) -> Counter[str]:
        return Counter(case.verdict for row in self.rows for case in row.cases)


@dataclass(frozen=True)
class Results:
    sets: list[str]
    server: str
    client: str
    strict: bool
    started: float
    seconds: float
    runs: list[Run]
