"""The sets of tests. Their command lines are fabtests', so that exclude files match."""

import itertools
from dataclasses import dataclass
from enum import Enum, auto

from ..errors import UsageError

BENCHMARKS = {
    "fi_msg_pingpong", "fi_msg_bw", "fi_rma_bw", "fi_rdm_cntr_pingpong", "fi_rdm_pingpong",
    "fi_rdm_tagged_pingpong", "fi_rdm_tagged_bw", "fi_dgram_pingpong", "fi_rdm_bw_mt",
    "fi_multinode", "fi_multinode_coll"}
TAKE_DELIVERY_COMPLETE = BENCHMARKS - {"fi_dgram_pingpong", "fi_multinode_coll"} | {
    "fi_rdm", "fi_flood", "fi_rdm_atomic", "fi_rdm_multi_client", "fi_unexpected_msg"}


class Kind(Enum):
    PAIR = auto()
    SINGLE = auto()
    NEGATIVE = auto()  # one process, which must refuse a host that does not exist
    RANKS = auto()  # several alike, on the server


@dataclass(frozen=True)
class Test:
    name: str  # the command line, with SERVER_ADDR and GOOD_ADDR still in it
    kind: Kind
    set: str

    @property
    def program(self) -> str:
        return self.name.split()[0]

    @property
    def is_benchmark(self) -> bool:
        return self.program in BENCHMARKS


def expand(lines: str) -> list[str]:
    """Every choice from each line's {a,b} groups, in the order of a shell's brace expansion."""
    names = []
    for line in lines.strip().splitlines():
        parts = line.replace("}", "{").split("{")
        for choice in itertools.product(*(part.split(",") for part in parts)):
            names.append(" ".join("".join(choice).split()))
    return names


UNIT = """
    fi_getinfo_test -s SERVER_ADDR GOOD_ADDR
    fi_av_test -g GOOD_ADDR -n 1 -s SERVER_ADDR -e {rdm,dgram}
    fi_dom_test -n 2
    fi_{eq,cq,mr,cntr,setopt}_test
    fi_mr_cache_evict
    fi_check_hmem
"""
NEGATIVE = "fi_{dgram,rdm,msg} g00n13s"
FUNCTIONAL = """
    fi_av_xfer -e {rdm,dgram}
    fi_cm_data
    fi_cq_data -e {msg,rdm,dgram} -o senddata
    fi_cq_data -e {msg,rdm,dgram} -o writedata
    fi_dgram
    fi_msg{,_epoll,_sockets}
    fi_rdm {,-U}
    fi_rdm_rma_{event,trigger}
    fi_shared_ctx {,-e msg,-e dgram} {,--no-tx-shared-ctx,--no-rx-shared-ctx}
    fi_rdm_tagged_peek
    fi_scalable_ep
    fi_rdm_shared_av
    fi_multi_mr -e {msg,rdm} -V
    fi_multi_ep -e {msg,rdm} -v {-A,-Q,-A -Q}
    fi_multi_ep -e {msg,rdm} -v {,-A,-Q,-A -Q} --threading completion
    fi_recv_cancel -e rdm -V
    fi_unexpected_msg -e {msg,rdm} -I 10 -v
    fi_inject_test {,-N} -A {inject,inj_complete} -v
    fi_flood -e rdm -v -T 1 {,-U}
    fi_flood -e msg -v -T 1
    fi_rdm_multi_client -C 10 -I 5 {,-U}
    fi_rdm_{multi_domain,deferred_wq}
    fi_resmgmt_test
    fi_unmap_mem
    fi_{truncation,zero_length,limits} -e {msg,rdm,dgram}
    fi_{rma_errors,ordering} -e {msg,rdm}
"""
SHORT = """
    fi_msg_{pingpong,bw} -I 5 {,-v}
    fi_rma_bw -e msg -o {write,read,writedata} -I 5
    fi_rma_bw -e rdm -o {write,read,writedata} -I 5 {,-U}
    fi_rdm_atomic -I 5 -o all {,-U} {,-v}
    fi_rdm_cntr_pingpong -I 5
    fi_multi_recv -e {rdm,msg} -I 5
    fi_rdm_{pingpong,tagged_pingpong,tagged_bw} -I 5 {,-v} {,-U}
    fi_dgram_pingpong -I 5
"""
STANDARD = """
    fi_msg_pingpong {,-k} {,-v}
    fi_msg_bw {,-v}
    fi_rma_bw -e msg -o {write,read,writedata}
    fi_rma_bw -e rdm -o {write,read,writedata} {,-U}
    fi_rdm_atomic -o all -I 1000 {,-U} {,-v}
    fi_rdm_cntr_pingpong
    fi_multi_recv -e {rdm,msg}
    fi_rdm_pingpong {,-k} {,-v} {,-U}
    fi_rdm_tagged_{pingpong,bw} {,-v} {,-U}
    fi_dgram_pingpong {,-k}
"""

SETS = {
    "unit": [(UNIT, Kind.SINGLE), (NEGATIVE, Kind.NEGATIVE)],
    "regression": [("sighandler_test", Kind.SINGLE)],
    "functional": [(FUNCTIONAL, Kind.PAIR), ("fi_{loopback,mcast}", Kind.SINGLE)],
    "short": [(SHORT, Kind.PAIR)],
    "standard": [(STANDARD, Kind.PAIR)],
    "threaded": [("fi_rdm_bw_mt -n {8,16,32} {,-g}", Kind.PAIR)],
    "complex": [("fi_ubertest", Kind.PAIR)],
    "stress": [("fi_rdm_stress", Kind.PAIR)],
    "multinode": [("fi_multinode{ -x msg, -x rma,_coll}", Kind.RANKS)],
}
GROUPS = {
    "quick": ["unit", "functional", "short"],
    "all": ["unit", "regression", "functional", "standard", "complex", "threaded", "stress",
            "multinode"],
}


def tests_of(name: str) -> list[Test]:
    if name in GROUPS:
        return [test for member in GROUPS[name] for test in tests_of(member)]
    if name == "verify":
        return [test for test in tests_of("all") if "-v" in test.name.split()]
    if name not in SETS:
        raise UsageError(f"-t {name!r}: no such set; "
                         f"there are {', '.join([*GROUPS, 'verify', *SETS])}")
    return [Test(line, kind, name) for lines, kind in SETS[name] for line in expand(lines)]


def select(names: list[str]) -> list[Test]:
    return list(dict.fromkeys(test for name in names for test in tests_of(name)))
