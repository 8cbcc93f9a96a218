#!/usr/bin/python3
"""Start-up time and memory of fi_multinode's ranks, against the number of their peers.

Run it under scripts/isolate. All the ranks share this host's cores, so the time of a rank is the
CPU time that it has used when the job is set up, with the full mesh connected."""

import argparse
import os
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

# Twice the peers may cost twice as much, and this much more for noise.
ALLOWANCE = 1.15


def cost_of(pid: int) -> tuple[float, float]:
    """CPU milliseconds, and MiB resident. Shared pages count in full."""
    tasks = Path(f"/proc/{pid}/task").iterdir()
    nanoseconds = sum(int((task / "schedstat").read_text().split()[0]) for task in tasks)
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return nanoseconds / 1e6, pages * os.sysconf("SC_PAGESIZE") / 2**20


def start_up(program: Path, provider: str, ranks: int) -> dict[str, float]:
    began = time.monotonic()
    with subprocess.Popen([str(program), "--local", "-n", str(ranks), "-p", provider, "-z",
                           "full_mesh", "-S", "4k", "-I", "1e12", "--format", "json"], text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          start_new_session=True) as job:
        assert job.stdout and job.stderr
        try:
            if '"type":"run"' not in job.stdout.readline():
                sys.exit(job.stderr.read())
            os.killpg(job.pid, signal.SIGSTOP)
            seconds = time.monotonic() - began
            others = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
            first, costs = cost_of(job.pid), [cost_of(int(pid)) for pid in others]
        finally:
            os.killpg(job.pid, signal.SIGKILL)
    return {"job, s": seconds, "rank 0, CPU ms": first[0], "rank 0, MiB": first[1],
            "others, CPU ms": statistics.median(cost[0] for cost in costs),
            "others, MiB": statistics.median(cost[1] for cost in costs)}


def measure(program: Path, provider: str, counts: list[int], repeats: int) -> bool:
    """Prints a table. Returns whether each cost per peer held or fell at the last step."""
    table = {}
    for ranks in counts:
        runs = [start_up(program, provider, ranks) for _ in range(repeats)]
        table[ranks] = {key: statistics.median(run[key] for run in runs) for key in runs[0]}
    columns = list(table[counts[0]])
    print(f"\n| {provider}: ranks | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for ranks, row in table.items():
        print(f"| {ranks} | {' | '.join(f'{value:.4g}' for value in row.values())} |")
    few, many = counts[-2:]
    growth = {key: table[many][key] / table[few][key] for key in columns[1:]}
    peers = (many - 1) / (few - 1)
    is_met = max(growth.values()) <= ALLOWANCE * peers
    print(f"\n{peers:.2f} times the peers: "
          + "; ".join(f"{key} {value:.2f}" for key, value in growth.items())
          + (". Met." if is_met else ". Missed."))
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("build/bin"))
    parser.add_argument("--providers", nargs="+", default=["tcp", "shm"])
    parser.add_argument("--most", type=int, default=64, choices=[8, 16, 32, 64, 128, 256])
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    counts = [2**power for power in range(1, given.most.bit_length())]
    return not all([measure(given.bin / "fi_multinode", provider, counts, given.repeats)
                    for provider in given.providers])


if __name__ == "__main__":
    sys.exit(main())
