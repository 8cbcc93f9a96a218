"""What every benchmark has in common, and the streams of messages and atomics."""

import os
import re
import signal
from pathlib import Path

import pytest
from support import (Process, ROOT, WORKLOADS, libfabric_version, local, logged, new_port, pair,
                     run, sanitizer_runtime, strict, wait_for)

# One CPU of each physical core.
CORES = {Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list").read_text(): cpu
         for cpu in os.sched_getaffinity(0)}.values()
needs_two_cores = pytest.mark.skipif(len(CORES) < 2, reason="needs two cores")


def test_every_program_is_tried_here():
    built = {f"fi_{path.stem}" for path in ROOT.glob("benchmarks/*.c")
             if not path.stem.startswith("multinode")}
    assert {workload.split()[0] for workload in WORKLOADS} == built


def test_every_help_fits_a_terminal():
    for name in {workload.split()[0] for workload in WORKLOADS}:
        text = run(f"{name} --help").ok().out
        assert max(map(len, text.splitlines())) <= 80
        assert "_bw" in name or re.search(r"latency\s(is|runs)|time\sper\sbatch", text), name


def sized(workload):
    return f"{workload} -S l:8,{1000 if re.search('dgram|atomic', workload) else 70000}"


@pytest.mark.parametrize("workload", WORKLOADS)
def test_verified_under_every_demand(workload):
    results = local(f"{sized(workload)} -I 70 -w 3 -v", strict(demand="all")).ok().results
    assert [(each["iterations"], each["verified"]) for each in results] == [(70, True)] * 2


@pytest.mark.parametrize("workload", [each for each in WORKLOADS
                                      if not re.search("fi_msg|dgram", each)])
def test_on_shm_with_counters(workload):
    command = re.sub(r"-p \S+", "-p shm", sized(workload))
    count = 30 if re.search("scatter|mr_perf", command) else 2100
    assert len(local(f"{command} -I {count} -t counter -c yield").ok().results) == 2


@pytest.mark.parametrize("workload", WORKLOADS)
def test_asleep(workload):
    wait = "fd" if WORKLOADS.index(workload) % 2 and "cntr" not in workload else "sread"
    assert len(local(f"{sized(workload)} -I 100 -w 9 -c {wait}").ok().results) == 2


@pytest.mark.parametrize("workload", WORKLOADS)
def test_corruption_is_caught_with_verify(workload):
    offset = 2 if "compare" in workload else 24  # only the first element is sure to be swapped
    local(f"{workload} -S 64 -I 50 -w 0 -v --timeout 2",
          strict(fault=f"flip:20:{offset}")).failed(5, "data mismatch", f"offset {offset}")


@pytest.mark.parametrize("workload", ["fi_rdm_bw", "fi_rdm_pingpong", "fi_rma_pingpong -o read",
                                      "fi_atomic_perf", "fi_mr_perf"])
def test_default_runs_sample_and_give_an_interval(workload):
    result = local(f"{workload} -p shm -S 64").result
    assert result["samples"] >= 3 and result["ci95_pct"] >= 0 and not result["verified"]


@pytest.mark.parametrize("provider", ["shm", "tcp", "udp;ofi_rxd", "sockets"])
@pytest.mark.parametrize("program", ["fi_rdm_bw", "fi_rdm_tagged_bw --direction bi"])
def test_messages_on_every_provider(program, provider):
    # Two-way messages rely on FI_ORDER_SAS, which ofi_rxd breaks now and then.
    if provider == "udp;ofi_rxd":
        program = program.replace("bi", "uni")
    results = local(f"{program} -p '{provider}' -S l:0,100,20000 -I 321 -W 64 -w 1").ok().results
    assert [result["iterations"] for result in results] == [321] * 3


def test_two_different_programs_stop_both():
    for side in pair("fi_rdm_bw", "fi_rdm_pingpong"):
        side.failed(1, "the server runs fi_rdm_bw and the client fi_rdm_pingpong")


def test_two_sizes_give_no_figure():
    for side in pair("fi_msg_bw -S 65536", "fi_msg_bw -S 64"):
        assert not side.failed(1, "'65536' on the server and '64' on the client").results


def test_an_unmet_requirement_is_named_with_who_meets_it():
    local("fi_msg_bw -p udp").failed(61, "provider udp does not offer endpoints of type FI_EP_MSG",
                                     "needs: tcp")


def test_atomics_show_the_provider_that_runs_them():
    assert local("fi_atomic_perf -p tcp -I 1").result["provider"] == "tcp;ofi_rxm"


def test_message_warm_up_is_drained_before_the_clock_starts():
    result = local("fi_rdm_tagged_bw -p tcp -S 1m -w 63 -W 64 -I 1",
                   strict(fault="sleep:62:1000")).result
    assert result["warmup_seconds"] >= 1 > result["seconds"]


@pytest.mark.parametrize("fault, words", [("short:5:10", "expected 1000 bytes, found 990"),
                                          ("stale:5", "transfer 5"), ("zero:5", "transfer 5")])
def test_verify_sees_each_message_of_a_window(fault, words):
    local("fi_rdm_bw -p tcp -S 1000 -I 64 -w 0 -v", strict(fault=fault)).failed(5, words)


def test_unordered_messages_are_checked_too():
    command = "fi_rdm_bw -p tcp -S 1000 -I 200 -w 0 -v"
    local(command, strict(withhold="send_order")).ok()
    local(command, strict(withhold="send_order", fault="stale:70")).failed(5)
    local(f"{command} --direction bi", strict(withhold="send_order")).failed(61, "FI_ORDER_SAS")


def test_threads_share_one_interval():
    """Each of three threads is held up for 0.4 s, at the same time."""
    result = local("fi_rdm_bw_mt -p tcp -n 3 -g -S 1k -I 10 -w 0",
                   strict(fault="sleep:4:400")).result
    assert (result["threads"], result["iterations"], result["direction"]) == (3, 10, "alternate")
    assert 0.4 <= result["seconds"] < 1.2
    per_thread = 10 * 1024 / result["seconds"] / 1e6
    assert (result["mb_per_s"], result["total_mb_per_s"]) == pytest.approx(
        (2 * per_thread, 3 * per_thread))


@needs_two_cores
def test_threads_of_two_sides_given_one_list_take_different_cores():
    cores = ",".join(map(str, CORES))
    result = local(f"fi_rdm_bw_mt -p shm -S 8 -I 100 --pin-core {cores}").result
    assert "shared-core" not in result["flags"]


@pytest.mark.parametrize("command, status, words", [
    ("fi_rdm_bw_mt -g", 1, "two threads"),
    ("fi_rdm_bw_mt --use-fi-more", 1, "window above 1"),
    ("fi_rdm_bw_mt -n 2 -a shared", 1, "needs its own"),
    ("fi_atomic_perf -p shm -o base -j 8", 61, "none can be injected"),
    ("fi_rma_scatter --use-fi-more", 1, "needs --merge"),
])
def test_options_that_could_not_act(command, status, words):
    local(command).failed(status, words)


def test_a_thread_keeps_one_message_outstanding(tmp_path):
    _, client, _ = logged("fi_rdm_bw_mt -p tcp -S 1k -I 200", tmp_path / "log")
    assert client["max_outstanding"] == client["buffers"] == 1


@pytest.mark.parametrize("datatype", ["int32", "uint32", "float", "int64", "double"])
def test_atomic_types(datatype):
    op = "compare" if len(datatype) % 2 else "fetch"
    result = local(f"fi_atomic_perf -p shm -o {op} -z {datatype} -I 200 -v").result
    assert result["size"] == (8 if datatype in ("int64", "double") else 4)


def test_atomic_sizes_fit_the_type_and_the_provider():
    local("fi_atomic_perf -p shm -S 12").failed(1, "-S 12", "uint64")
    run("fi_atomic_perf -S 3 127.0.0.1").failed(1, "-S 3")
    local("fi_atomic_perf -p shm -S 1g").failed(61, "carries at most")
    sizes = [each["size"] for each in local("fi_atomic_perf -p shm -S all -I 1").ok().results]
    assert sizes[:3] == [8, 16, 24] and sizes[-1] <= 4096


def test_a_spinning_wait_costs_more_cpu_than_a_sleeping_one():
    def server_cpu(wait):
        return local(f"fi_rdm_pingpong -p tcp -S 1k -I 10 -w 0 -c {wait}",
                     strict(fault="sleep:0+:20")).result["server_cpu_pct"]
    assert server_cpu("spin") > 2 * server_cpu("fd")


@needs_two_cores
def test_automatic_pinning_and_the_distance_between_the_cores():
    outcome = local("fi_rdm_pingpong -p shm -S 8 --pin-core auto --samples 20")
    client, server = (host["cores"] for host in outcome.ok().records[0]["hosts"].values())
    assert len(client) == len(server) == 1 and client != server
    known = [each["core_distance_ns"] for each in outcome.result["passes"]
             if each["core_distance_ns"]]
    assert min(known) <= outcome.result["core_distance_ns"] <= max(known)
    assert ("core-distance-changed" in outcome.result["flags"]) == (max(known) > 1.5 * min(known))


def test_a_side_that_waits_for_its_core_is_flagged():
    core = min(os.sched_getaffinity(0))
    result = local(f"fi_rdm_bw -p shm -S 64k -I 3000 --pin-core {core}").result
    assert "preempted" in result["flags"]


def test_a_persistent_server_outlasts_its_clients_without_growing(tmp_path):
    port = new_port()
    server = Process(f"fi_rdm_bw --persistent -B {port} --output {tmp_path}/out").listening(port)
    client = f"fi_rdm_bw -P {port} 127.0.0.1 --format json"
    process = Path(f"/proc/{server.pid}")

    def footprint():
        wait_for(lambda: not (process / f"task/{server.pid}/children").read_text())
        # AddressSanitizer's allocator holds freed memory back, so only the plain build shows it.
        return (len(list((process / "fd").iterdir())), sanitizer_runtime() or
                re.search(r"VmData:\s*(\d+)", (process / "status").read_text())[1])

    assert run(f"{client} -p shm -S 8 -I 1 -W 3").result["window"] == 3
    before = footprint()
    os.kill(Process(f"{client} -p shm --duration 100").read_until("\n").pid, signal.SIGKILL)
    run(f"{client} -S 1t").failed(12)
    victim = Process(f"{client} -p tcp --duration 100").read_until("\n")
    os.kill(int((process / f"task/{server.pid}/children").read_text()), signal.SIGKILL)
    victim.finish().failed(104)
    assert run(f"{client} -p tcp -S 8 -I 1").result["window"] == 64
    assert footprint() == before
    server.popen.terminate()
    server.finish().failed(-signal.SIGTERM, "went away")
    assert (tmp_path / "out").read_text().count('"type":"result"') == 2


def test_a_persistent_server_checks_its_own_options_at_once():
    run(f"fi_rdm_bw --persistent -p tpc -B {new_port()}").failed(1, "no such provider")
    local("fi_rdm_bw --persistent").failed(1, "--persistent is for a server")


def test_provider_bug_rxd_never_takes_an_injected_atomic():
    if libfabric_version() > (2, 6):
        pytest.skip("not tried on this libfabric")
    command = "fi_atomic_perf -p 'udp;ofi_rxd' -o base -W 8 -I 20 -w 0 --timeout 0.5"
    local(command).failed(110, "nothing has moved")
    local(f"{command} -j 0").ok()


def test_provider_bug_old_shm_never_delivers_an_empty_message():
    if libfabric_version() != (1, 17):
        pytest.skip("seen on libfabric 1.17")
    local("fi_rdm_bw -p shm -U -S 0 -I 1 --timeout 0.5").failed(110, "nothing has moved")
    local("fi_rdm_bw -p shm -U -j 0 -S 1 -I 100").ok()


def test_provider_bug_old_tcp_does_not_count_injects():
    if libfabric_version() != (1, 17):
        pytest.skip("seen on libfabric 1.17")
    command = "fi_msg_bw -p tcp -t counter -S 8 -I 20 --timeout 0.5"
    local(command).failed(110, "nothing has moved")
    local(f"{command} -j 0").ok()
