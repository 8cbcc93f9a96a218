"""fi_multinode and fi_multinode_coll: starting, measuring, checking and ending a job."""

import csv
import itertools
import os
import re
import shutil
import signal
import statistics
import subprocess
from pathlib import Path

import pytest
import yaml
from conftest import Host
from runner_support import rows
from support import BUILD, Process, json_lines, local, new_port, run, strict, wait_for
from test_cuda import cuda, gpudirect, needs_toolkit

BRIEF = "-S 1000 -I 21 -w 3"
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe"]
needs_mpirun = pytest.mark.skipif(
    not shutil.which("mpirun") or b"PMIx_Init" not in (BUILD / "bin/fi_multinode").read_bytes(),
    reason="needs mpirun, and a build with PMIx")


def edges(result):
    return {(pair["from"], pair["to"]) for pair in result["pairs"]}


def start_ranks(commands, environments=itertools.repeat(None)):
    """By rendezvous. The first is rank 0."""
    port, ranks = new_port(), []
    for command, env in zip(commands, environments):
        ranks.append(Process(f"{command} -n {len(commands)} -s 127.0.0.1 -B {port}", env))
        if len(ranks) == 1:
            ranks[0].listening(port)
    return ranks


def launched(directory):
    return {"TMPDIR": str(directory)}


def children(process):
    path = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    return [int(pid) for pid in path.read_text().split()]


@pytest.fixture
def network():
    """Makes hosts with 10.8.0.1 and up on their device net0, around a bridge at 10.8.0.254."""
    switch, hosts = Host(), []

    def make(count):
        switch.run("ip link add name bridge0 up type bridge")
        switch.run("ip address add 10.8.0.254/24 dev bridge0")
        for number in range(1, count + 1):
            hosts.append(host := Host())
            switch.run(f"ip link add name port{number} master bridge0 up type veth "
                       f"peer name net0 netns {host.keeper.pid}")
            host.run(f"ip address add 10.8.0.{number}/24 dev net0")
            host.run("ip link set net0 up")
        # libfabric passes over an interface that is not running yet.
        for host in hosts:
            wait_for(lambda: b"state UP" in subprocess.check_output([*host.prefix, "ip", "link"]))
        return switch, hosts

    yield make
    for host in (switch, *hosts):
        host.keeper.communicate()


@pytest.mark.parametrize("transfer, op", [("msg", "tagged"), ("rma", "write")])
def test_every_pattern_has_its_pairs(transfer, op):
    outcome = local(f"fi_multinode -n 5 -x {transfer} {BRIEF} --samples 2").ok()
    start, results = outcome.records[0], {each["pattern"]: each for each in outcome.results}
    assert start["provider"] == "shm" and len(start["ranks"]) == 5
    assert [start["hosts"]["client"], start["hosts"]["server"]] == start["ranks"][:2]
    assert {name: edges(result) for name, result in results.items()} == {
        "full_mesh": set(itertools.permutations(range(5), 2)),
        "ring": {(0, 1), (1, 2), (2, 3), (3, 4), (4, 0)},
        "gather": {(1, 0), (2, 0), (3, 0), (4, 0)},
        "broadcast": {(0, 1), (0, 2), (0, 3), (0, 4)},
        "pairs": {(0, 2), (2, 0), (1, 3), (3, 1)}}
    for result in results.values():
        count = len(result["pairs"])
        assert (result["op"], result["ranks"], result["transfers_per_iteration"]) == (op, 5, count)
        assert (result["iterations"], result["warmup_iterations"]) == (42, 3)
        assert result["ci95_pct"] is not None
        assert result["mb_per_s"] == pytest.approx(count * 42 * 1000 / result["seconds"] / 1e6)
        assert result["slowest"] == min(result["pairs"], key=lambda pair: pair["mb_per_s"])
        # Rank 0's clock encloses every pair's.
        assert result["mb_per_s"] <= count * result["slowest"]["mb_per_s"]


def test_the_window_follows_the_receive_queue():
    command = "fi_multinode -n 3 -z gather -S 8 -I 3000 -w 0 -W 1000"
    assert local(f"{command} -p tcp").result["window"] == 1000
    assert local(f"{command} -p shm").result["window"] == 1024 // 2


def test_formats(tmp_path):
    command = f"fi_multinode --local -n 2 -p tcp -z Incast {BRIEF}"
    table = run(f"{command} -T --output {tmp_path}/saved").ok()
    assert re.search(r"^1000 +21 .* pattern=gather slowest=1>0 \(", table.out, re.MULTILINE)
    assert "rank 1 to rank 0: " in table.err
    assert [each["type"] for each in json_lines((tmp_path / "saved").read_text())] == [
        "run", "result", "end"]
    ((row,),) = yaml.safe_load(run(f"{command} -m").ok().out).values()
    assert (row["pattern"], row["slowest"]["from"]) == ("gather", 1)
    (row,) = csv.DictReader(run(f"{command} --format csv").ok().out.splitlines())
    assert None not in row and row["slowest"].startswith("1>0")


@pytest.mark.parametrize("options, settings, proof", [
    ("-x msg -v -W 3", {}, "receipt"),
    ("-x rma", {"delay_ms": 1}, "ordered-send"),
    ("-x rma", {"withhold": "order", "offer": "fence"}, "fence"),
    ("-x rma -W 1", {"withhold": "order"}, "delivery-complete"),
    ("-x rma", {"withhold": "order,delivery"}, "pattern")])
def test_mode_bits_and_proofs(options, settings, proof):
    outcome = local(f"fi_multinode -n 3 -p tcp {options} {BRIEF}", strict(demand="all", **settings))
    assert [result["delivery_proof"] for result in outcome.ok().results] == [proof] * 5


def test_exactly_the_stated_transfers_are_posted_and_timed_until_they_land(tmp_path):
    result = local("fi_multinode -n 3 -p tcp -x rma -z ring -S 1000 -I 1030 -w 5 -W 4",
                   strict(log=tmp_path / "log")).result
    assert result["iterations"] == 1030
    logs = json_lines((tmp_path / "log").read_text())
    assert [log[result["call"]] for log in logs] == [5 + 1030 + 4] * 3
    late = local("fi_multinode -n 2 -p tcp -x rma -z gather -S 1000 -I 2 -w 0",
                 strict(delay_ms=100, withhold="order")).result
    assert late["slowest"]["mb_per_s"] <= 2 * 1000 / 0.1 / 1e6


@pytest.mark.parametrize("options, fault, status, words", [
    ("-x msg", "flip:26:77", 5, "transfer 2 from rank 1 of size 1000 at offset 77"),
    ("-x msg", "short:5", 5, "from rank 1: expected 1000 bytes, found 999"),
    ("-x rma -v", "stale:7", 5, "transfer 4 from rank 1"),
    ("-x rma", "short:31", 5, "offset 999"),
    ("-x rma", "error:5", 1, "on rank 1: "),
    ("-x msg --timeout 1", "hang:5", 110, "nothing has moved"),
    ("-x msg --timeout 1", "block:5", 110, "nothing has moved")])
def test_planted_faults(options, fault, status, words):
    outcome = local(f"fi_multinode -n 2 -p tcp -z gather {BRIEF} {options}", strict(fault=fault))
    assert not outcome.failed(status, words).results


@needs_toolkit
@pytest.mark.parametrize("options, env, memory", [
    ("-x rma -v", gpudirect(demand="all"), "cuda-direct"), ("--stage", cuda(), "cuda-staged")])
def test_device_memory(options, env, memory):
    result = local(f"fi_multinode -n 3 -p tcp -z full_mesh -D cuda {options} {BRIEF}", env).result
    assert (result["client_memory"], result["server_memory"]) == (memory, memory)


@pytest.mark.parametrize("options, status, words", [
    ("-n 2", 1, "no launcher"), ("-s 127.0.0.1", 1, "-n must"), ("-u pmi", 61, "PMIx"),
    ("--local -n 1025", 1, "at most 1024"), ("--local -n 3 -S 1g -W 1e4", 12, "are available"),
    ("-n 3 -s 127.0.0.1 --timeout 0.5", 110, "only 1 of 3 ranks")])
def test_refusals(options, status, words):
    run(f"fi_multinode {options}").failed(status, words)


def test_an_option_of_one_rank_holds_for_all_and_a_difference_is_named():
    first, *others = start_ranks(["fi_multinode --format json -p tcp", f"fi_multinode {BRIEF}",
                                  "fi_multinode -z ring"])
    assert (first.finish().result["pattern"], [rank.finish().ok().out for rank in others]) == (
        "ring", ["", ""])
    for rank in start_ranks(["fi_multinode -x msg", "fi_multinode -x rma"]):
        rank.finish().failed(1, "-x/--transfer is 'msg'", "'rma'")


def test_shm_is_chosen_only_if_all_share_memory():
    port = new_port()
    command = f"fi_multinode -n 3 -s 127.0.0.1 -B {port} -z ring {BRIEF} --format json"
    apart = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs /dev/shm && exec "$@"', "sh"]
    ranks = [Process(command).listening(port), Process(command), Process(command, prefix=apart)]
    assert [rank.finish().ok() for rank in ranks][0].result["provider"].startswith("tcp")


@pytest.mark.parametrize("provider, victim, blow, status, words", [
    ("shm", 2, signal.SIGKILL, 104, "rank 2 went away"),
    ("tcp", 1, signal.SIGKILL, 104, "rank 1 went away"),
    ("tcp", 0, signal.SIGKILL, 104, "rank 0 went away"),
    ("tcp", 2, signal.SIGSTOP, 110, "no sign of life from rank 2"),
    ("tcp", 1, signal.SIGTERM, 4, "on rank 1: interrupted")])
def test_every_survivor_names_the_rank(network, provider, victim, blow, status, words):
    command = (f"fi_multinode -n 3 -s 10.8.0.1 -p {provider} -S 4k -I 1e12 -w 0 --format json "
               f"--timeout {3 if blow == signal.SIGSTOP else 20}")
    ranks = [Process(command, prefix=host.prefix) for host in network(3)[1]]
    ranks[0].read_until('"run"')
    os.kill(ranks.pop(victim).pid, blow)
    for rank in ranks:
        assert rank.finish().failed(status, words).records[-1]["status"] == status


def test_a_local_rank_that_dies():
    job = Process("fi_multinode --local -n 4 -I 1e12 --format json").read_until('"run"')
    os.kill(children(job)[2], signal.SIGKILL)
    job.finish().failed(104, "rank 3 went away", "rank 3 ended by signal")


def test_a_throttled_link_among_16_hosts_is_found(network):
    _, hosts = network(16)
    for command in ("qdisc add dev net0 root handle 1: htb",
                    "class add dev net0 parent 1: classid 1:1 htb rate 500kbit",
                    "filter add dev net0 parent 1: u32 match ip dst 10.8.0.12 flowid 1:1"):
        hosts[4].run(f"tc {command}")
    command = "fi_multinode -n 16 -s 10.8.0.1 -p tcp -z full_mesh -S 8k -W 2 -I 16 -w 0"
    ranks = [Process(f"{command} --format json", prefix=host.prefix) for host in hosts]
    result = [rank.finish().ok() for rank in ranks][0].result
    rates = {(pair["from"], pair["to"]): pair["mb_per_s"] for pair in result["pairs"]}
    assert len(rates) == 16 * 15
    assert {result["slowest"]["from"], result["slowest"]["to"]} == {4, 11}
    assert rates[4, 11] < 1.1 * 0.5 / 8 < statistics.median(rates.values())


def test_collectives():
    outcome = local("fi_multinode_coll -n 3 -I 4 -w 1 -v").ok()
    assert [(result["pattern"], result["size"]) for result in outcome.results] == [
        ("barrier", 0),
        *itertools.product(("allreduce", "allgather", "scatter", "broadcast"), (8, 256))]
    assert re.search("left out.*alltoall", outcome.err)
    local("fi_multinode_coll -n 2 -z alltoall").failed(61, "does not offer alltoall")
    local("fi_multinode_coll -n 2 -p tcp -S 12").failed(1, "whole number of elements")


def test_a_wrong_collective_is_caught():
    """With fewer elements than ranks, ofi_rxm's broadcast passes over some of them."""
    local("fi_multinode_coll -n 5 -p tcp -z broadcast -S 8 -I 1 -w 0 --timeout 5").failed(
        5, "data mismatch in broadcast")


@needs_mpirun
def test_mpirun_across_hosts(network, tmp_path):
    switch, hosts = network(2)
    agent = tmp_path / "enter"
    agent.write_text("#!/bin/sh\ncase $1 in\n" + "".join(
        f"10.8.0.{number}) enter='{' '.join(host.prefix)}' ;;\n"
        for number, host in enumerate(hosts, 1)) + 'esac\nname=host${1##*.}\nshift\n'
        'exec $enter unshare --uts sh -c "hostname $name; $*"\n')
    agent.chmod(0o755)
    outcome = run(f"fi_multinode -p tcp -z ring {BRIEF} --format json", launched(tmp_path),
                  prefix=[*switch.prefix, *MPIRUN, "--mca", "plm_rsh_agent", agent, "--mca",
                          "plm_rsh_no_tree_spawn", "1", "--host", "10.8.0.1:2,10.8.0.2:1"])
    assert edges(outcome.result) == {(0, 1), (1, 2), (2, 0)}
    assert [(rank["name"], rank["domain"]) for rank in outcome.records[0]["ranks"]] == [
        ("host1", "net0"), ("host1", "net0"), ("host2", "net0")]
    assert [record["type"] for record in outcome.records] == ["run", "result", "end"]


@needs_mpirun
def test_a_rank_that_freezes_under_mpirun(tmp_path):
    job = Process("fi_multinode -I 1e12 --timeout 3 --format json", launched(tmp_path),
                  prefix=[*MPIRUN, "-n", "3"]).read_until('"run"')
    (victim,) = [pid for pid in children(job)
                 if b"\0PMIX_RANK=1\0" in Path(f"/proc/{pid}/environ").read_bytes()]
    os.kill(victim, signal.SIGSTOP)
    job.finish().failed(110, "no sign of life from rank 1")


def test_the_runner_starts_three_ranks(tmp_path):
    outcome = run(f"fabmark conform -t multinode -L '{BRIEF}' "
                  f"-s 127.0.0.1 --json {tmp_path}/r shm").ok()
    assert "process 3" in (tmp_path / "r").read_text()
    assert rows(outcome) == {"fi_multinode -x msg": "Pass", "fi_multinode -x rma": "Pass",
                             "fi_multinode_coll": "Notrun"}
