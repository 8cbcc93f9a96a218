"""The demands of hardware providers, and planted faults, through the test provider."""

import os
import re
import subprocess

import pytest
from support import BUILD, local, logged, pair, strict

OPS = ["write", "writedata", "read"]
DEMANDS = ["context2", "msg_prefix", "rx_cq_data", "mr_local", "mr_prov_key", "mr_virt_addr",
           "mr_endpoint", "mr_raw", "cq_data4"]

# What a provider lacks, and the proof of delivery that is then left.
PROOFS = {
    "ordered-send": {},
    "fence": {"withhold": "order", "offer": "fence"},
    "delivery-complete": {"withhold": "order"},
    "cq-data": {"withhold": "order,delivery"},
    "pattern": {"withhold": "order,delivery,cq_data"},
}


def offender(name, env):
    return subprocess.run([BUILD / "tests/offender", name], env={**os.environ, **env}, text=True,
                          capture_output=True, timeout=60)


def test_the_test_provider_enforces_each_rule():
    assert offender("none", strict(demand="all")).returncode == 0
    rules = [line.split("\t") for line in offender("list", {}).stdout.splitlines()]
    assert len(rules) >= 20
    for name, setting, status, words in rules:
        done = offender(name, {**strict(), **dict([setting.split("=")])})
        assert done.returncode == int(status) and words in done.stderr, name


@pytest.mark.parametrize("demand", DEMANDS)
def test_each_demand_alone(demand):
    outcome = local("fi_rma_bw -p tcp -o writedata --direction bi -S l:8,5000 -I 200 -W 16",
                    strict(demand=demand))
    assert len(outcome.ok().results) == 2


@pytest.mark.parametrize("options", ["--direction uni -k", "--direction bi -v -e msg",
                                     "-j 0 -W 3 -t counter", "-U --use-fi-more"])
@pytest.mark.parametrize("op", OPS)
def test_all_demands_at_once(op, options):
    if "counter" in options:
        options += " -p 'tcp;ofi_rxm'"
    outcome = local(f"fi_rma_bw -p tcp -o {op} -S l:8,5000,70000 -I 1100 -w 5 {options}",
                    strict(demand="all"))
    assert len(outcome.ok().results) == 3


@pytest.mark.parametrize("direction", ["uni", "bi"])
@pytest.mark.parametrize("proof", PROOFS)
def test_the_clock_waits_for_delivery(proof, direction):
    """Writes complete locally at once, and land 150 ms later."""
    result = local(f"fi_rma_bw -p tcp -o write --direction {direction} -S 4096 -I 60 -w 0",
                   strict(delay_ms=150, demand="all", **PROOFS[proof])).result
    assert result["delivery_proof"] == proof and result["seconds"] >= 0.15


@pytest.mark.parametrize("op", ["write", "writedata"])
def test_the_clock_waits_for_the_servers_data_too(op):
    command = f"fi_rma_bw -p tcp -o {op} --direction bi -S 4096 -I 60 -w 0"
    for side in pair(command, command, server_env=strict(delay_ms=150)):
        assert side.result["seconds"] >= 0.15


@pytest.mark.parametrize("op", OPS)
def test_warm_up_is_outside_the_clock(op):
    """The last of 63 warm-up operations, in a window of 64, takes a second."""
    result = local(f"fi_rma_bw -p tcp -o {op} -S 4k -w 63 -W 64 -I 1",
                   strict(fault="sleep:62:1000")).result
    assert result["warmup_seconds"] >= 1 > result["seconds"]
    assert (result["warmup_iterations"], result["iterations"], result["samples"]) == (63, 1, 1)


def test_warm_up_has_landed_before_the_clock_starts():
    result = local("fi_rma_bw -p tcp -S 4k -w 63 -W 64 -I 1", strict(delay_ms=150)).result
    assert result["warmup_seconds"] >= 0.15


def test_both_sides_warm_up(tmp_path):
    _, client, server = logged("fi_rma_bw -p tcp -S 1k -w 33 -I 10 -W 4", tmp_path / "log")
    assert client["fi_write"] == server["fi_write"] == 33 + 10 + 4


def test_writedata_warms_up_the_way_back(tmp_path):
    command = "fi_rma_bw -p 'tcp;ofi_rxm' -o writedata -S 64 -I 64"
    cold, warm = (logged(f"{command} -w {count}", tmp_path / f"log{count}")[2]["signals"]
                  for count in (0, 200))
    assert warm >= cold + 200 // 64


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("fault, offsets", [("flip:21:777", [777]), ("zero:21", range(8)),
                                            ("stale:21", range(8)), ("shift:21", range(8)),
                                            ("short:21", [999]), ("misplace:21", range(8))])
def test_verify_names_the_transfer_and_the_offset(op, fault, offsets):
    command = f"fi_rma_bw -p tcp -o {op} --direction uni -S 1000 -I 100 -W 16 -w 0 -v"
    for side in pair(command, command, client_env=strict(fault=fault)):
        found = re.search(r"transfer 21 of size 1000 at offset (\d+): expected 0x\w\w, found 0x",
                          side.failed(5).err)
        assert int(found[1]) in offsets and not side.results


def test_verify_checks_cq_data():
    local("fi_rma_bw -p tcp -o writedata -S 8 -I 100 -w 0 -v",
          strict(fault="cq_data:70", demand="cq_data4")).failed(5, "CQ data of transfer 70")


@pytest.mark.parametrize("proof", PROOFS)
def test_no_figure_stands_on_data_that_arrives_wrong(proof):
    outcome = local("fi_rma_bw -p tcp -S 1k -I 100 --timeout 2",
                    strict(fault="flip:0+:1023", **PROOFS[proof]))
    assert not outcome.failed(5, "offset 1023").results


def test_no_figure_stands_on_writes_that_vanish():
    assert not local("fi_rma_bw -p tcp -S 1k -I 9", strict(fault="drop:0+")).failed(5).results
