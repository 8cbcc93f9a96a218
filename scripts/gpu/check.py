"""Check fabmark's CUDA paths on a GPU, and print their rates beside fabtests' and cudaMemcpy's.

All traffic stays on 127.0.0.1. The exit status is 1 if there is no GPU, if a check failed, or if
the direct or the staged path is not supported at all, but not if a speed target was missed.
"""

import argparse
import io
import os
import re
import signal
import sys
import time
from dataclasses import replace
from pathlib import Path

import speeds
import suites
import targets
import transfers
from borrowed import Refusal, libfabric_of
from processes import Failed, Unsupported
from suites import Settings
from tally import Tally

BUDGET = 450.0  # seconds; no further round of rates starts unless it would end by then
DOUBLE = "Fake GPU"


def parse_arguments() -> tuple[Settings, re.Pattern[str]]:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--bin", type=Path, metavar="DIR", required=True, help="fabmark's programs")
    add("--fabtests", metavar="DIR", default=os.environ.get("FABTESTS_BIN"),
        help="fabtests' programs, built with CUDA (default: $FABTESTS_BIN)")
    add("--device", type=int, metavar="N", default=0, help="the GPU (default: 0)")
    add("--direct-provider", metavar="NAME", default="shm",
        help="a provider with FI_HMEM (default: shm)")
    add("--only", metavar="REGEX", default="",
        help="searched for in labels such as 'staged fi_rma_bw -o read host to device' (the "
             "client's memory, then the server's) and 'rate direct fi_rma_bw -v'")
    add("--quick", action="store_true", help="a few checks and one short round of rates")
    arguments = parser.parse_args()
    for folder in (arguments.bin, arguments.fabtests):
        if folder and not Path(folder).is_dir():
            parser.error(f"{folder} is not a folder")
    try:
        only = re.compile(arguments.only)
    except re.error as error:
        parser.error(f"--only: {error}")
    fabtests = Path(arguments.fabtests).resolve() if arguments.fabtests else None
    return Settings(arguments.bin.resolve(), fabtests, arguments.device,
                    arguments.direct_provider, arguments.quick), only


def name_gpu(settings: Settings) -> str:
    """Ask fabmark, by a staged run, which needs nothing of libfabric but tcp."""
    sides = suites.run_fabmark(settings.fabmark / "fi_rdm_pingpong", "-p tcp -S 8 -I 1 -w 0",
                               "", settings.staged)
    with suites.reading(sides):
        host = suites.records(sides[-1], "run")[0]["hosts"]["client"]
        gpu = host["devices"][0]
        print(f"GPU {gpu['index']}: {gpu['name']} at {gpu['pci_address']}, driver {gpu['driver']}, "
              f"runtime {gpu['runtime']}; libfabric {host['libfabric']}")
        return str(gpu["name"])


def with_comparable_fabtests(settings: Settings) -> Settings:
    try:
        if not settings.fabtests:
            raise Refusal("give --fabtests or set FABTESTS_BIN")
        ours, theirs = (libfabric_of(folder / "fi_rma_bw")
                        for folder in (settings.fabmark, settings.fabtests))
        if ours != theirs:
            raise Refusal(f"it uses {theirs} and fabmark {ours}; choose one with LD_LIBRARY_PATH")
    except (Refusal, OSError) as reason:
        print(f"Note: fabtests is left out: {reason}.")
        return replace(settings, fabtests=None)
    return settings


def check(settings: Settings, only: re.Pattern[str], tally: Tally) -> None:
    deadline = time.monotonic() + BUDGET
    checks = [each for each in transfers.checks(settings) if only.search(each.label)]
    comparisons = [each for each in speeds.comparisons(settings) if only.search(each.label)]
    if not checks and not comparisons:
        raise Refusal(f"--only '{only.pattern}' matches nothing")
    gpu = name_gpu(settings)
    transfers.run(settings, checks, tally)
    if comparisons:
        samples = speeds.measure(with_comparable_fabtests(settings), comparisons, tally, deadline)
        targets.show(comparisons, samples)
        if gpu.startswith(DOUBLE):
            print(f"{gpu} is a test double, so these rates mean nothing.")


def main() -> int:
    settings, only = parse_arguments()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    # Unwinding ends the running children, which would otherwise spin on.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    tally = Tally()
    try:
        check(settings, only, tally)
    except (Refusal, Unsupported) as reason:
        print(f"check-gpu: {reason}", file=sys.stderr)
        return 1
    except Failed as problem:
        tally.add("finding the GPU", problem)
    except KeyboardInterrupt:
        return 130
    print(tally)
    return 1 if tally.failed else 0


if __name__ == "__main__":
    sys.exit(main())
