"""Wall time and peak memory of each feature, at a usual size and at ten times that or more.

Run it under scripts/isolate. With FABTESTS_BIN set, it also times fabtests' quick
set, in a PID namespace because its runner kills every fi_* process.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ONE = "-S 64 -I 1 -w 0"

# A label, then commands that differ in one dimension.
JOBS = [
    ("start-up, named and automatic", [f"fi_rma_bw --local {ONE} {provider}"
                                       for provider in ("-p shm", "")]),
    ("start-up, connected", [f"fi_msg_bw --local {ONE} {provider}" for provider in ("-p tcp", "")]),
    ("sizes", [f"fi_rma_bw --local -p shm -S {sizes}" for sizes in ("l:48,3k,700k", "all")]),
    ("message size", [f"fi_rdm_bw --local -p shm -W 1 -I 4 -w 1 -S {size}"
                      for size in ("100m", "1g")]),
    ("window", [f"fi_rdm_tagged_bw --local -p tcp -S 3k -I 40960 -w 0 -W {window}"
                for window in (410, 4096)]),
    ("threads", [f"fi_rdm_bw_mt --local -p shm -S 3k -I 2000 -w 0 -n {threads}"
                 for threads in (3, 32)]),
    ("long run", [f"fi_rdm_pingpong --local -p shm -S 48 --duration {seconds}"
                  for seconds in (0.5, 5)]),
    ("sweep", [f"fi_rma_bw --local -p shm -S r:8,8,{end} -I 64 -w 0 --sweep window=1,7,50"
               for end in (800, 8000)]),
    ("ranks", [f"fi_multinode --local -p shm -z ring -S 3k -I 64 -n {ranks}" for ranks in (3, 30)]),
    ("one case, and a program", ["fi_rdm --local -p shm --case sizes", "fi_rdm --local -p shm"]),
    ("measure", ["fabmark measure shm --output {folder}"]),
]


def run(command: list[str]) -> tuple[float, float, str]:
    """Seconds, the peak MiB of its largest process, and its output."""
    with tempfile.TemporaryFile("w+") as output, tempfile.NamedTemporaryFile("r") as peak:
        began = time.monotonic()
        done = subprocess.run(["/usr/bin/time", "-qf", "%M", "-o", peak.name, *command],
                              stdout=output, stderr=output)
        seconds = time.monotonic() - began
        output.seek(0)
        if done.returncode and "runfabtests" not in " ".join(command):
            sys.exit(f"{' '.join(command)} failed:\n{output.read()[-2000:]}")
        return seconds, int(peak.read()) / 1024, output.read()


def time_job(programs: Path, line: str) -> str:
    samples: list[tuple[float, float, str]] = []
    while len(samples) < 15 and sum(sample[0] for sample in samples) < 2:
        with tempfile.TemporaryDirectory() as folder:
            name, *arguments = line.format(folder=folder).split()
            samples.append(run([str(programs / name), *arguments]))
    return (f"| `{line}` | {statistics.median(sample[0] for sample in samples):.3f} | "
            f"{max(sample[1] for sample in samples):.0f} |")


def time_quick_sets(programs: Path, provider: str) -> str:
    with tempfile.NamedTemporaryFile("r") as saved:
        seconds, _, _ = run([str(programs / "fabmark"), "conform", "--json", saved.name, provider])
        totals = json.loads(Path(saved.name).read_text())["runs"][0]["totals"]
    row = (f"| {provider} | {seconds:.1f} | {totals['tests']['pass'] + totals['tests']['known']} | "
           f"{totals['cases']['pass']} |")
    theirs = os.environ.get("FABTESTS_BIN")
    if not theirs:
        return f"{row} | |"
    seconds, _, table = run(["unshare", "--pid", "--fork", "--mount-proc",
                             f"{theirs}/runfabtests.sh", "-T", "20", "-p", theirs, provider])
    passed = len(re.findall(r":\s+Pass$", table, re.M))
    return f"{row} {seconds:.1f} | {passed} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("build/bin"), help="the programs")
    parser.add_argument("--only", default="", metavar="REGEX", help="labels, or 'conform'")
    arguments = parser.parse_args()
    print("| Feature | Command | Seconds | Peak MiB |\n|---|---|---|---|")
    for label, lines in JOBS:
        for line in lines if re.search(arguments.only, label) else []:
            print(f"| {label} {time_job(arguments.bin, line)}", flush=True)
    if re.search(arguments.only, "conform"):
        print("\n| Quick set | Seconds | Tests | Cases passed | fabtests: seconds | Tests passed |"
              "\n|---|---|---|---|---|---|")
        for provider in "shm", "tcp":
            print(time_quick_sets(arguments.bin, provider), flush=True)


if __name__ == "__main__":
    main()
