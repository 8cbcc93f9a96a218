"""The checks: every benchmark and operation moves verified data to and from device memory."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Iterator, Optional

import processes
import suites
from processes import Ended, Failed, Unsupported
from suites import Settings
from tally import Tally

CORES_PER_CHECK = 4  # both sides spin, and fi_rdm_bw_mt has two threads on each
MOST_AT_ONCE = 4  # the processes take turns on one GPU

MESSAGES = ("msg", "tagged")
RMA = ("write", "writedata", "read")
PAIRINGS = (("host", "device"), ("device", "host"), ("device", "device"))  # client, server
# What a result may record. Direct falls back on dmabuf where nothing else registers.
RECORDED = {"direct": ("cuda-direct", "cuda-dmabuf"), "dmabuf": ("cuda-dmabuf",),
            "staged": ("cuda-staged",)}


@dataclass(frozen=True)
class Benchmark:
    program: str
    ops: tuple[str, ...]
    sizes: tuple[int, ...] = (8, 3001, 65536, 1048576)
    flags: str = "-I 150 -w 4"  # more than two windows, so that every buffer is reused
    endpoint: str = "rdm"
    can_stage: bool = True


BENCHMARKS = (
    Benchmark("fi_msg_pingpong", MESSAGES, endpoint="msg"),
    Benchmark("fi_msg_bw", MESSAGES, endpoint="msg"),
    Benchmark("fi_dgram_pingpong", ("msg",), (8, 1001), endpoint="dgram"),
    Benchmark("fi_rdm_pingpong", ("msg",)),
    Benchmark("fi_rdm_cntr_pingpong", ("msg",)),
    Benchmark("fi_rdm_tagged_pingpong", ("tagged",)),
    Benchmark("fi_rdm_bw", ("msg",)),
    Benchmark("fi_rdm_tagged_bw", ("tagged",)),
    Benchmark("fi_rdm_bw_mt", MESSAGES, flags="-n 2 -I 20 -w 4"),
    Benchmark("fi_rma_bw", RMA),
    Benchmark("fi_rma_pingpong", RMA),
    Benchmark("fi_rma_tx_completion", RMA),
    Benchmark("fi_rma_scatter", ("write", "read"), flags="--blocks 30 -I 4 -w 1"),
    Benchmark("fi_atomic_perf", ("base", "fetch", "compare"), (8, 256), can_stage=False),
    Benchmark("fi_mr_perf", ("fresh", "cached"), flags="-I 10 -w 1", can_stage=False),
)

QUICK = ("direct fi_rma_bw -o write device to device",
         "direct fi_rdm_tagged_pingpong -o tagged host to device",
         "staged fi_rma_bw -o read device to host",
         "staged fi_rdm_tagged_bw -o tagged device to device",
         "dmabuf fi_rma_bw -o write device to device")


@dataclass(frozen=True)
class Check:
    path: str
    benchmark: Benchmark
    op: str
    client: str
    server: str

    @property
    def label(self) -> str:
        return f"{self.path} {self.benchmark.program} -o {self.op} {self.client} to {self.server}"


def all_checks(settings: Settings) -> Iterator[Check]:
    direct = [b for b in BENCHMARKS if b.endpoint == "rdm" or settings.direct_provider != "shm"]
    for path, benchmarks in (("direct", direct), ("staged", [b for b in BENCHMARKS
                                                             if b.can_stage])):
        for benchmark in benchmarks:
            for op in benchmark.ops:
                yield from (Check(path, benchmark, op, *pairing) for pairing in PAIRINGS)
    rma_bw, = (benchmark for benchmark in BENCHMARKS if benchmark.program == "fi_rma_bw")
    yield Check("dmabuf", rma_bw, "write", "device", "device")


def checks(settings: Settings) -> list[Check]:
    return [check for check in all_checks(settings) if not settings.quick or check.label in QUICK]


def inspect(check: Check, sides: list[Ended]) -> None:
    results = suites.records(sides[-1], "result")
    sizes = tuple(result["size"] for result in results)
    if sizes != check.benchmark.sizes:
        raise Failed(f"the results are of sizes {sizes}", sides)
    for result in results:
        if result["verified"] is not True:
            raise Failed(f"size {result['size']} is not recorded as verified", sides)
        for key, place in (("client_memory", check.client), ("server_memory", check.server)):
            expected = ("host",) if place == "host" else RECORDED[check.path]
            if result[key] not in expected:
                raise Failed(f"{key} is {result[key]}, not {' or '.join(expected)}", sides)


def attempt(settings: Settings, check: Check) -> Optional[Failed]:
    benchmark = check.benchmark
    provider = "tcp" if check.path == "staged" else settings.direct_provider
    if provider == "tcp" and benchmark.endpoint == "dgram":
        provider = "udp"
    flags = f"-p {provider} -o {check.op} -v {suites.size_option(benchmark.sizes)}"
    on_device = {"direct": settings.on_device, "dmabuf": f"{settings.on_device} -R",
                 "staged": settings.staged}
    memory = {"host": "", "device": on_device[check.path]}
    try:
        sides = suites.run_fabmark(settings.fabmark / benchmark.program,
                                   f"{flags} {benchmark.flags}",
                                   memory[check.server], memory[check.client])
        with suites.reading(sides):
            inspect(check, sides)
    except Failed as problem:
        return problem
    return None


def run(settings: Settings, chosen: list[Check], tally: Tally) -> None:
    at_once = max(1, min(MOST_AT_ONCE, len(os.sched_getaffinity(0)) // CORES_PER_CHECK))
    supported = set()
    with ThreadPoolExecutor(at_once) as pool:
        try:
            for check, problem in zip(chosen, pool.map(partial(attempt, settings), chosen)):
                tally.add(check.label, problem)
                if not isinstance(problem, Unsupported):
                    supported.add(check.path)
        except BaseException:
            processes.interrupted.set()
            pool.shutdown(cancel_futures=True)
            raise
    for path in ("direct", "staged"):
        if path not in supported and any(check.path == path for check in chosen):
            tally.add(f"the {path} path", Failed("none of its checks is supported here"))
