"""Combinations per second of both suites' fi_ubertest, each on one whole .test file."""

import argparse
import re
import subprocess
import time
from pathlib import Path

TARGET = 10


def rate(folder: Path, file: Path, seconds: float) -> float:
    """Of the combinations that passed, until the end of the file or of the time."""
    program = str(folder / "fi_ubertest")
    with subprocess.Popen([program, "-x"], stdout=subprocess.DEVNULL) as server:
        time.sleep(1)
        start = time.monotonic()
        text = subprocess.run(["timeout", str(seconds), "stdbuf", "-oL", program, "-u", str(file),
                               "127.0.0.1"], stdout=subprocess.PIPE, text=True).stdout
        took = time.monotonic() - start
        server.terminate()
    passed = len(re.findall(r"(result: Success|PASS!)$", text, re.MULTILINE))
    if not passed:
        raise SystemExit(f"{program}: no combination of {file} passed")
    ending = "" if "\nSuccess:" in text else ", cut short"
    print(f"| {file} | {folder} | {passed}{ending} | {took:.1f} | {passed / took:.1f} |")
    return passed / took


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Run it under scripts/isolate.")
    parser.add_argument("--bin", type=Path, required=True)
    parser.add_argument("--fabtests", type=Path, required=True)
    parser.add_argument("--seconds", type=float, default=80, help="at most, for each suite")
    parser.add_argument("file", type=Path)
    args = parser.parse_args()
    print("| File | Suite | Passed | Seconds | Per second |\n|---|---|---|---|---|")
    ours, theirs = (rate(folder, args.file, args.seconds) for folder in (args.bin, args.fabtests))
    print(f"\nThe ratio is {ours / theirs:.1f}, and the target {TARGET}.")


if __name__ == "__main__":
    main()
