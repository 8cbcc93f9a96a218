"""How long `fabmark report` takes over 100,000 results, and how large its page is.

The input is one real run's records, copied in several shapes with a little noise.
"""

import argparse
import itertools
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import host

Record = dict[str, Any]

MOST_SECONDS, MOST_MEGABYTES = 30, 15
# Variants, repeats and sizes, and the report's options.
SHAPES: list[tuple[int, int, int, list[str]]] = [
    (5, 1000, 20, []), (5, 1000, 20, ["--anonymous"]), (1, 1, 100_000, []), (5000, 1, 20, [])]


def copies(records: list[Record], variants: int, repeats: int, sizes: int) -> Iterator[Record]:
    run, result, end = records
    chance = random.Random(1)
    for variant, _, step in itertools.product(range(variants), range(repeats), range(sizes)):
        if step == 0:
            yield {**run, "plan": {"variant": f"variant {variant}", "point": "writes"}}
        size = step + 1 if sizes > 30 else 1 << step
        usec = (result["usec_per_xfer"] + size / 5000) * chance.uniform(0.9, 1.1)
        yield {**result, "size": size, "usec_per_xfer": usec, "mb_per_s": size / usec,
               "total_mb_per_s": size / usec, "mxfers_per_s": 1 / usec}
        if step == sizes - 1:
            yield end


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("build/bin"), help="the programs")
    programs = parser.parse_args().bin.resolve()
    host.isolate()
    records = [json.loads(line) for line in subprocess.check_output(
        [programs / "fi_rma_bw", *"--local -p shm --direction uni -S 64 --samples 10".split(),
         "--format", "json"], stderr=subprocess.DEVNULL).splitlines()]
    print(f"| Variants × repeats × sizes | Seconds (at most {MOST_SECONDS}) "
          f"| Page, MB (at most {MOST_MEGABYTES}) | Met |\n|---|---|---|---|")
    misses = 0
    with tempfile.TemporaryDirectory() as scratch:
        source, page = Path(scratch, "results.jsonl"), Path(scratch, "report.html")
        for variants, repeats, sizes, options in SHAPES:
            with source.open("w") as file:
                file.writelines(json.dumps(record) + "\n"
                                for record in copies(records, variants, repeats, sizes))
            began = time.monotonic()
            subprocess.run([programs / "fabmark", "report", source, "--output", page, *options],
                           check=True)
            seconds, megabytes = time.monotonic() - began, page.stat().st_size / 1e6
            is_met = seconds <= MOST_SECONDS and megabytes <= MOST_MEGABYTES
            misses += not is_met
            print(f"| {' '.join([f'{variants} × {repeats} × {sizes}', *options])} | {seconds:.1f} "
                  f"| {megabytes:.1f} | {'yes' if is_met else 'NO'} |", flush=True)
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
