"""An option either acts or is refused with a reason."""

import os
import re

import pytest
from support import Process, libfabric_version, local, logged, new_port, pair, run, strict


@pytest.mark.parametrize("options, words", [
    ("-S banana", ["-S", "'banana'"]),
    ("-S 4kB", ["'4kB'", "KiB"]),
    ("-S 1,024", ["l:A,B,C"]),
    ("-S r:8,0,64", ["'r:8,0,64'", "step"]),
    ("-S r:1,1,1g", ["4096 sizes"]),
    ("-S l:", ["'l:'"]),
    ("-I 0", ["-I", "'0'", "at least 1"]),
    ("-I abc", ["-I", "'abc'"]),
    ("-I -5", ["-I", "'-5'"]),
    ("-I 1e13", ["at most"]),
    ("-W 0", ["-W", "'0'"]),
    ("-D gpu", ["'gpu'", "cuda, rocr"]),
    ("-c spn", ["'spn'", "spin, sread, fd, yield"]),
    ("-o wrte", ["'wrte'", "write, writedata, read"]),
    ("-o tagged", ["'tagged'", "write, writedata, read"]),
    ("-e dgram", ["'dgram'", "rdm, msg"]),
    ("-p tpc", ["'tpc'", "no such provider", "tcp"]),
    ("-p 'tcp;rxm'", ["'rxm'", "ofi_rxm"]),
    ("-P 70000", ["at most 65535"]),
    ("-C 2", ["-C", "at most 1"]),
    ("--timeout 0", ["--timeout", "at least"]),
    ("--pin-core 1000", ["core 1000"]),
    ("--windw 4", ["did you mean --window"]),
    ("-Z", ["unknown option -Z"]),
    ("-S", ["-S", "needs a value"]),
    ("--verify=2", ["on or off"]),
    ("-r", ["-r", "does not apply"]),
    ("--debug-assert", ["does not apply"]),
    ("-i 1", ["needs -D"]),
    ("-R", ["needs -D"]),
    ("-j 8 -o read", ["never injected"]),
    ("-m --format csv", ["-m"]),
    ("--samples 2 --duration 1", ["give one"]),
    ("--local", ["takes no host"]),
    ("-b 4000", ["'4000' is not a host"]),
    ("::1", ["two hosts"]),
    ("--output /no/such/file", ["/no/such/file"]),
])
def test_bad_input_is_refused_before_connecting(options, words):
    """Nothing listens, so a client that tried to connect would end with a timeout."""
    host = "" if options == "-b 4000" else "127.0.0.1"
    outcome = run(f"fi_rma_bw {host} {options}")
    outcome.failed(2 if "--output" in options else 1, *words)
    assert outcome.out == ""


@pytest.mark.parametrize("options, words", [
    ("-p shm -e msg", ["provider shm", "FI_EP_MSG", "tcp"]),
    ("-p cxi", ["provider cxi", "shm"]),
    ("-p tcp -d nosuch", ["domain named nosuch"]),
    ("-p tcp -f nosuch", ["fabric named nosuch"]),
    ("-p tcp -k", ["FI_MSG_PREFIX"]),
    ("-p tcp -j 1m", ["injects at most"]),
    ("-p tcp -H", ["FI_HMEM", "shm"]),
    ("-p tcp -F fi_sockaddr_ib", ["address format"]),
    ("-p shm -c fd", ["-c fd"]),
    ("-p tcp -D rocr", ["-D rocr"]),
])
def test_what_is_not_supported_is_61_on_both_sides(options, words):
    for side in pair("fi_rma_bw", f"fi_rma_bw {options}"):
        side.failed(61, *words)
        assert not side.results


def test_an_unknown_host_is_61():
    run("fi_rma_bw g00n13s").failed(61, "cannot resolve 'g00n13s'")


def test_local_refuses_other_networks():
    local("fi_rma_bw -s 10.9.0.1").failed(1, "loopback only")


def test_sloppy_input_means_the_same_as_clean_input():
    sloppy = local("fi_rma_bw -p ' TCP; ofi_rxm ' -o 'WriteData\r' -e RDM -S 'L: 4K , 1MiB ' "
                   "-I ' 1E1' -w 0x2 --direction=Bi").ok()
    clean = local("fi_rma_bw -p 'tcp;ofi_rxm' -o writedata -S l:4096,1048576 -I 10 -w 2 "
                  "--direction bi").ok()
    assert sloppy.records[0]["variables"] == clean.records[0]["variables"]
    assert [result["size"] for result in sloppy.results] == [4096, 1048576]


def test_a_count_past_32_bits_is_kept_whole():
    process = Process("fi_rma_bw -p shm -S 64 -I 3000000000 --local --format json")
    process.read_until("\n").popen.terminate()
    outcome = process.finish()
    assert outcome.records[0]["variables"]["iterations"] == 3000000000 and not outcome.results


@pytest.mark.parametrize("options", ["-S 8g", "-W 100000 -S 1g", "-S 8e18 --slots 1e6"])
def test_too_much_memory_is_refused_with_both_figures(options):
    for side in pair("fi_rma_bw", f"fi_rma_bw -p tcp {options}"):
        needed, available = re.search(r"need (?:over )?(\d+) bytes.* (\d+) are available",
                                      side.failed(12).err).groups()
        assert int(needed) > int(available)


def test_help_lists_the_options_and_succeeds():
    outcome = run("fi_rma_bw -h").ok()
    variables = local("fi_rma_bw -p shm -S 1 -I 1").ok().records[0]["variables"]
    assert set(re.findall(r"^ {2,6}(?:-\w, )*--([\w-]+)", outcome.out, re.M)) == set(variables)
    assert max(map(len, outcome.out.splitlines())) <= 80


@pytest.mark.parametrize("options, call", [
    ("-S 8", "fi_inject_write"),
    ("-S 8 -j 0", "fi_write"),
    ("-S 9 -j 8", "fi_write"),
    ("-S 8 -j 8 -o writedata", "fi_inject_writedata"),
    ("-S 8 -j 0 -o writedata", "fi_writedata"),
    ("-S 8 -U", "fi_writemsg"),
    ("-S 8 -o read", "fi_read"),
    ("-S 8 -o read --use-fi-more", "fi_readmsg"),
])
def test_the_call_that_is_used(tmp_path, options, call):
    result, client, _ = logged(f"fi_rma_bw -p tcp -I 100 -w 7 -W 10 {options}", tmp_path / "log")
    posted = {name: count for name, count in client.items() if name.startswith("fi_") and count}
    assert posted == {call: 7 + 100 + 10} and result["call"] == call
    assert client["delivery"] == (117 if "-U" in options else 0)
    assert (client["more"] > 0) == ("--use-fi-more" in options)


def test_window_and_slots_are_independent(tmp_path):
    _, client, _ = logged("fi_rma_bw -p tcp -o read -S 1k -I 500 -W 9 --slots 31", tmp_path / "log")
    assert client["buffers"] == 31 and client["max_outstanding"] in (9, 10)


def test_sync_comp_flags_the_signals(tmp_path):
    _, client, _ = logged("fi_rma_bw -p tcp -S 8 -I 9 --sync-comp delivery_complete",
                          tmp_path / "log")
    assert client["delivery"] == client["signals"] > 0


@pytest.mark.parametrize("options, demand", [("-M mr_local", "mr_local"),
                                             ("--no-rx-cq-data -o writedata", "rx_cq_data")])
def test_a_withheld_mode_is_not_offered(options, demand):
    local(f"fi_rma_bw -p tcp -S 8 -I 1 {options}", strict(demand=demand)).failed(61, "withheld")


@pytest.mark.parametrize("options", [
    "-p tcp -K --threading safe --data-progress manual --control-progress auto",
    "-p tcp -F fi_sockaddr_in6 -d lo -C 1",
    "-p sockets -Q -a fabmark-test --data-progress auto",
    "-p shm -H",
])
def test_options_that_reach_the_provider(options):
    assert local(f"fi_rma_bw -S 5000 -I 100 -v {options}").result["iterations"] == 100


def test_max_msg_size_is_set_or_refused():
    outcome = local("fi_rma_bw -p tcp --max-msg-size 1k -I 1")
    outcome.failed(61, "--max-msg-size",
                   "1.22" if libfabric_version("libfabric_api") < (1, 22) else "not support")


@pytest.mark.parametrize("server, client", [("-B {0}", "-P {0}"), ("-P {0}", "-B {0}"),
                                            ("-E={0}", "-b{0}"), ("-b", "-E"),
                                            ("-E={0} -B {1}", "-E={0} -P {1}")])
def test_ways_to_name_the_port(server, client):
    ports = new_port(), new_port()
    sides = [Process(f"fi_rma_bw -p tcp -S 8 -I 1 {options.format(*ports)}")
             for options in (server, client + " [::1]")]
    assert [len(side.finish().ok().out.splitlines()) for side in sides] == [2, 2]


def test_pinning_is_recorded():
    core = max(os.sched_getaffinity(0))
    hosts = local(f"fi_rma_bw -p shm -S 8 -I 1 --pin-core {core}").ok().records[0]["hosts"]
    assert [host["cores"] for host in hosts.values()] == [[core], [core]]


def test_expect_error():
    assert local("fi_rma_bw -p shm -e msg --expect-error 61").status == 0
    assert local("fi_rma_bw -p shm -e msg --expect-error 5").status == 61
    local("fi_rma_bw -p shm -S 8 -I 1 --expect-error 61").failed(1, "--expect-error")
