"""How often `fabmark compare` is wrong, and how long it takes over 100,000 results.

One build is measured 21 times in a row, and each measurement is compared with the next. They are
not interleaved, so the machine's drift counts against the verdicts. The slowdown is planted by
scaling the later one's real figures by 0.9.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import host

Record = dict[str, Any]

COMPARISONS = 20
MEASURING_SECONDS = 240
MANY = 100_000
SLOWER = 0.9
PLAN = """
options = "-S l:64,4k,64k --duration 0.05 --pin-core auto"
[[point]]
program = "fi_rdm_pingpong"
options = "-p shm"
[[point]]
program = "fi_rma_bw"
options = "-p shm --direction uni"
[[point]]
program = "fi_rdm_bw"
options = "-p tcp"
"""


def read(folder: Path) -> list[Record]:
    return [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]


def save(path: Path, records: list[Record]) -> Path:
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def slowed(records: list[Record]) -> list[Record]:
    return [{**each, "mb_per_s": each["mb_per_s"] * SLOWER,
             "usec_per_xfer": each["usec_per_xfer"] / SLOWER}
            if each["type"] == "result" else each for each in records]


def compare(fabmark: Path, old: Path, new: Path) -> list[Record]:
    """The rows, and then the `end`."""
    done = subprocess.run([fabmark, "compare", "--format", "json", old, new],
                          capture_output=True, text=True)
    if done.returncode not in (0, 1) or not done.stdout:
        raise host.Refusal(done.stderr.strip())
    return [json.loads(line) for line in done.stdout.splitlines()]


def measure(fabmark: Path, folder: Path) -> list[Path]:
    (plan := folder / "plan.toml").write_text(PLAN)
    deadline, sets = time.monotonic() + MEASURING_SECONDS, list[Path]()
    while len(sets) <= COMPARISONS and time.monotonic() < deadline:
        sets.append(folder / f"{len(sets):02}")
        done = subprocess.run([fabmark, "measure", "--plan", plan, "--output", sets[-1],
                               "--no-report"], capture_output=True, text=True)
        if done.returncode:
            raise host.Refusal(done.stdout + done.stderr)
    return sets


def time_many(fabmark: Path, sets: list[Path], folder: Path) -> float:
    """Half of the results are old and half new. They are real ones, repeated at other sizes."""
    paths = []
    for name, source in zip(("old", "new"), sets):
        records = read(source)
        copies = -(-MANY // 2 // sum(each["type"] == "result" for each in records))
        paths.append(save(folder / f"{name}.jsonl", [
            copy for each in records for copy in
            ([{**each, "size": each["size"] * copies + step} for step in range(copies)]
             if each["type"] == "result" else [each])]))
    began = time.monotonic()
    compare(fabmark, *paths)
    return time.monotonic() - began


def assess(fabmark: Path, sets: list[Path], scratch: Path) -> bool:
    alarms = found = 0
    verdicts, planted = Counter[str](), Counter[str]()
    for old, new in zip(sets, sets[1:]):
        end = compare(fabmark, old, new)[-1]
        alarms += end["status"]
        verdicts.update(end["verdicts"])
        end = compare(fabmark, old, save(scratch / "slow.jsonl", slowed(read(new))))[-1]
        found += end["status"]
        planted.update(end["verdicts"])
    count, seconds = len(sets) - 1, time_many(fabmark, sets, scratch)
    rows = [("false alarms", f"{alarms} of {count}", "at most 1 of 20",
             count >= COMPARISONS and 20 * alarms <= count),
            ("10% slowdown found", f"{found} of {count}", "at least 19 of 20",
             count >= COMPARISONS and 20 * found >= 19 * count),
            (f"{MANY:,} results", f"{seconds:.1f} s", "under 10 s", seconds < 10)]
    print("| fabmark compare | Measured | Target | Met |\n|---|---|---|---|")
    for *cells, is_met in rows:
        print(f"| {' | '.join(cells)} | {'yes' if is_met else 'NO'} |")
    print(f"\nPoints unchanged: {dict(verdicts)}\nPoints scaled by {SLOWER}: {dict(planted)}")
    crowded = ["preempted" in each["flags"] for folder in sets for each in read(folder)
               if each["type"] == "result"]
    print(f"Results flagged preempted: {sum(crowded)} of {len(crowded)}")
    return all(row[-1] for row in rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("build/bin"), help="the programs")
    parser.add_argument("--keep", type=Path, metavar="DIR",
                        help="keep the measurements here, and use those that it already has")
    options = parser.parse_args()
    fabmark = options.bin.resolve() / "fabmark"
    try:
        host.isolate()
        with tempfile.TemporaryDirectory() as scratch:
            (folder := options.keep or Path(scratch)).mkdir(exist_ok=True)
            return int(not assess(fabmark, measure(fabmark, folder), Path(scratch)))
    except host.Refusal as refusal:
        print(f"verdicts: {refusal}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
