"""What this script shares with `make bench`.

Its way of running a pair is not among them: that needs a network and a /dev/shm of its own.
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "bench"))

from host import SHM, Refusal, libfabric_of, two_cpus  # noqa: E402
from report import ABSENT, Table, digits  # noqa: E402
from tools import LOOPBACK, parse_fabmark, parse_fabtests  # noqa: E402

__all__ = ["ABSENT", "LOOPBACK", "SHM", "Refusal", "Table", "digits", "libfabric_of",
           "parse_fabmark", "parse_fabtests", "two_cpus"]
