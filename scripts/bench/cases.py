"""Every case that `make bench` measures, with its target."""

from dataclasses import dataclass

WINDOW = 64  # the default of both suites and of the bare loop
LARGE = 65536  # from here shm's time is the copy's, which huge pages shorten
SHARE_OF_BARE = 0.97

RMA_SIZES = (64, 100, 256, 1024, 3000, 4096, 65536, 100000, 1048576)
SIZES = (64, 1000, 4096, 65536, 100000, 1048576)
LARGE_SIZES = (65536, 1048576)
RMA_OPS = ("write", "writedata", "read")
BOTH = ("shm", "tcp")


@dataclass(frozen=True)
class Case:
    section: str
    program: str
    provider: str
    flags: str = ""  # for both suites
    sizes: tuple[int, ...] = (0,)  # 0 is the program's own sweep
    # The same work in the other tools' words, where they can do it.
    bare: str = ""
    fi_pingpong: str = ""
    ucx_perftest: str = ""
    baseline: str = ""  # section g: a fabmark program and its flags
    # fabtests streams messages from one buffer, but walks a window of them for RMA.
    one_slot: bool = False
    # Sections a to c: the least ratio to fabtests on shm from LARGE. In d to f the greatest.
    # In g the least ratio to the baseline's rate.
    target: float = 1.0

    @property
    def name(self) -> str:
        return f"{self.program} -p {self.provider} {self.flags}".strip()

    @property
    def is_stream(self) -> bool:
        return "_bw" in self.program

    @property
    def is_two_way(self) -> bool:
        return self.program == "fi_rma_bw" and "writedata" not in self.flags

    def rate_targets(self, size: int) -> dict[str, float]:
        """The least ratio of fabmark's rate to each rival's."""
        if self.provider == "shm" and size >= LARGE and self.target > 1:
            return {"fabtests": self.target}
        return {"fabtests": 1.0, "bare": SHARE_OF_BARE}


SECTIONS = {
    "a": "RMA bandwidth",
    "b": "Message bandwidth and latency",
    "c": "Rate with every byte checked",
    "d": "Peak memory and wall time of the default sweep",
    "e": "Instructions per operation outside libfabric",
    "f": "Spread between fresh runs",
    "g": "Programs that only fabmark has",
}

CASES = [
    *(Case("a", "fi_rma_bw", p, f"-o {op}", RMA_SIZES, target=2,
           bare=f"-o {op}" if op == "writedata" else f"-o {op} -2")
      for p in BOTH for op in RMA_OPS),

    Case("b", "fi_msg_bw", "tcp", "", SIZES, bare="-e msg -o send", one_slot=True),
    *(Case("b", "fi_rdm_bw", p, "", SIZES, bare="-o send", one_slot=True, target=2)
      for p in BOTH),
    *(Case("b", "fi_rdm_tagged_bw", p, "", SIZES, bare="-o tagged", one_slot=True, target=2,
           ucx_perftest=f"-t tag_bw -O {WINDOW}") for p in BOTH),
    # Few sizes here and for udp: fabtests' client sleeps for a second in these two programs.
    *(Case("b", "fi_rdm_bw_mt", p, "", (64, 65536), one_slot=True, target=2) for p in BOTH),
    Case("b", "fi_dgram_pingpong", "udp", "", (64, 1000), bare="-m pingpong -e dgram -o send",
         fi_pingpong="-e dgram"),
    Case("b", "fi_msg_pingpong", "tcp", "", SIZES, bare="-m pingpong -e msg -o send",
         fi_pingpong="-e msg"),
    *(Case("b", "fi_rdm_pingpong", p, "", SIZES, bare="-m pingpong -o send", target=1.5,
           fi_pingpong="-e rdm") for p in BOTH),
    *(Case("b", "fi_rdm_tagged_pingpong", p, "", SIZES, bare="-m pingpong -o tagged", target=1.5,
           fi_pingpong="-e rdm -m tagged", ucx_perftest="-t tag_lat") for p in BOTH),
    # By default this program sleeps, which the bare loop does not, so both ways are measured.
    *(Case("b", "fi_rdm_cntr_pingpong", p, "-c spin", SIZES, bare="-m counters -o send",
           target=1.5) for p in BOTH),
    *(Case("b", "fi_rdm_cntr_pingpong", p, "", (64,)) for p in BOTH),
    *(Case("b", "fi_rma_pingpong", p, f"-o {op}", SIZES, bare=f"-m pingpong -o {op}", target=1.5)
      for p in BOTH for op in RMA_OPS),
    *(Case("b", "fi_rma_tx_completion", p, "-o write", SIZES, bare="-m completion") for p in BOTH),

    *(Case("c", "fi_rma_bw", "shm", f"-o {op} -v", LARGE_SIZES, target=10) for op in RMA_OPS),
    Case("c", "fi_rdm_tagged_bw", "shm", "-v", LARGE_SIZES, target=10),
    Case("c", "fi_rdm_pingpong", "shm", "-v", LARGE_SIZES, target=10),

    *(Case("d", "fi_rma_bw", p, f"-o {op}", target=1 / 6) for p in BOTH for op in RMA_OPS),
    *(Case("d", "fi_rdm_pingpong", p, target=1 / 20) for p in BOTH),

    Case("e", "fi_rma_bw", "shm", "-o write", (64,), target=0.5),
    Case("e", "fi_rma_bw", "shm", "-o writedata", (64,), target=0.5),
    Case("e", "fi_rdm_tagged_bw", "shm", "", (64,), one_slot=True, target=0.5),
    Case("e", "fi_rdm_pingpong", "shm", "", (64,), target=0.5),

    Case("f", "fi_rma_bw", "shm", "-o write", (64, 65536), target=0.5),
    Case("f", "fi_rma_bw", "tcp", "-o writedata", (4096,), target=0.5),
    Case("f", "fi_rdm_tagged_bw", "shm", "", (1024,), one_slot=True, target=0.5),
    *(Case("f", "fi_rdm_pingpong", p, "", (64,), target=0.5) for p in BOTH),

    *(Case("g", "fi_rma_scatter", "shm", f"-o {op} --blocks {blocks}", (65536,), target=0.9,
           baseline=f"fi_rma_bw -o {op} --direction uni --slots {blocks}")
      for op in ("write", "read") for blocks in (100, 1000)),
    # Small blocks, so that it is the cost per block that shows and not the cache's size.
    *(Case("g", "fi_rma_scatter", p, "--blocks 100000", (64,), target=0.9,
           baseline="fi_rma_scatter --blocks 100") for p in BOTH),
    *(Case("g", "fi_atomic_perf", p, f"-o {op} -W {window}", (8,))
      for p in BOTH for op in ("base", "fetch", "compare") for window in (1, WINDOW)),
    *(Case("g", "fi_mr_perf", "tcp", f"-o {op}", (4096, 1000000)) for op in ("fresh", "cached")),
]
