"""The providers' own variables that are worth a try, and which of them a libfabric has."""

import re
from typing import NamedTuple


class Knob(NamedTuple):
    provider: str
    parameter: str
    value: str
    harm: str

    @property
    def name(self) -> str:
        return f"FI_{self.provider}_{self.parameter}".upper()

    def __str__(self) -> str:
        return f"{self.name}={self.value}"


MEMORY = "takes more memory for each connection"
AGREED = "needs the same value in every process that talks to these"
SOCKET_KNOBS = [
    ("nodelay", "0", "holds small messages back for up to 40 ms, which stalls reads and can stall "
     "any program that waits for a reply"),
    ("prefetch_rbuf_size", "65536", f"copies more of each large transfer twice, and {MEMORY}"),
    ("staging_sbuf_size", "65536", f"copies up to 64 KiB before sending it, and {MEMORY}"),
    ("prefetch_rbuf_size", "0", "costs small transfers a system call or two each"),
    ("staging_sbuf_size", "0", "can slow small transfers"),
]

# In the order of trying, which matters when time runs out.
KNOBS = [
    *(Knob(provider, *row) for provider in ("tcp", "net") for row in SOCKET_KNOBS),
    Knob("ofi_rxm", "comp_per_progress", "16", "can delay the first completion of a batch"),
    Knob("ofi_rxm", "buffer_size", "65536", f"{MEMORY}, and {AGREED}"),
    Knob("ofi_rxm", "use_rndv_write", "1", AGREED),
    Knob("shm", "disable_cma", "1", "copies large transfers twice, which usually slows them"),
    Knob("shm", "rx_size", "4096", "takes more of /dev/shm for each endpoint"),
    Knob("shm", "use_xpmem", "1", "needs the xpmem kernel module on every host"),
]
NAMES = frozenset(knob.name for knob in KNOBS)

# libfabric logs each variable that it reads. fi_info could belong to another libfabric.
LOGGING = {"FI_LOG_LEVEL": "info"}
UNSET = re.compile(r":(\w+):core:fi_param_get\w*\(\):\d+<info> variable (\w+)=<not set>")


def available(provider: str, logs: list[str]) -> list[Knob]:
    """Those that every side's libfabric looked for, and did not find set."""
    unset = [set(UNSET.findall(log)) for log in logs]
    return [knob for knob in KNOBS if knob.provider in provider.lower().split(";")
            and all((knob.provider, knob.parameter) in names for names in unset)]
