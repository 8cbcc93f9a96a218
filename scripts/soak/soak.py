"""Ends peers at random moments, and sends broken clients to a persistent server."""

import argparse
import os
import random
import signal
import socket
import sys
from pathlib import Path

import soak_blows
import soak_crowd


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, required=True, help="where the programs are")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--blows", type=int, default=500, help="peers to kill, freeze or interrupt")
    parser.add_argument("--clients", type=int, default=1000, help="of the persistent server")
    options = parser.parse_args()
    # It adds links, and empties /dev/shm.
    if os.listdir("/dev/shm") or any(name.startswith(("e", "w", "ib"))
                                     for _, name in socket.if_nameindex()):
        parser.error("this needs a network and a /dev/shm of its own: run it with 'make soak'")
    # A background job ignores it, and the programs would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    faults = 0
    for part, count in ((soak_blows.run, options.blows), (soak_crowd.run, options.clients)):
        if count > 0:
            for fault in part(options.bin.resolve(), random.Random(options.seed), count):
                faults += 1
                print(f"FAULT: {fault}", flush=True)
    print(f"{faults} faults with seed {options.seed}")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
