"""Peers that disagree, die, freeze, or are not peers at all."""

import json
import os
import signal
import socket
import struct
import time

import pytest
from support import Process, local, new_port, pair, run, start_pair, strict, wait_for

# A first row, then a size that takes far longer than any test.
ENDLESS = "-S l:1,4m -W 4 -I 20000 -w 0"


def test_an_option_on_either_side_holds_for_both():
    for side in pair("fi_rma_bw -p shm -W 5 -S 4096", "fi_rma_bw -o read -I 11 -v -S 4k"):
        result = side.result
        assert [result[key] for key in ("provider", "window", "op", "iterations", "verified")] == [
            "shm", 5, "read", 11, True]


@pytest.mark.parametrize("server, client", [("-S 65536", "-S 64"), ("-W 64", "-W 16"),
                                            ("-p tcp", "-p shm"), ("-o read", "-o write")])
def test_a_difference_stops_both_and_is_named(server, client):
    for side in pair(f"fi_rma_bw {server}", f"fi_rma_bw {client}"):
        side.failed(1, server[:2], f"'{server[3:]}' on the server", f"'{client[3:]}' on the client")
        assert not side.results


def test_options_that_clash_only_together_stop_both():
    for side in pair("fi_rma_bw --samples 3", "fi_rma_bw --duration 1"):
        side.failed(1, "give one")


def test_a_client_waits_for_a_late_server():
    port = new_port()
    client = Process(f"fi_rma_bw -p shm -S 8 -I 1 -P {port} localhost")
    time.sleep(0.7)
    run(f"fi_rma_bw -B {port}").ok()
    client.finish().ok()


def test_a_server_that_never_starts():
    run(f"fi_rma_bw --timeout 0.5 -P {new_port()} 127.0.0.1").failed(110, "nothing listens")


@pytest.mark.parametrize("victim", [0, 1], ids=["server", "client"])
@pytest.mark.parametrize("provider", ["shm", "tcp"])
@pytest.mark.parametrize("blow, status, words", [(signal.SIGKILL, 104, "went away"),
                                                 (signal.SIGSTOP, 110, "no sign of life"),
                                                 (signal.SIGINT, 4, "interrupted")])
def test_the_survivor_says_what_happened(provider, victim, blow, status, words):
    command = f"fi_rma_bw -p {provider} {ENDLESS} --timeout {1 if blow == signal.SIGSTOP else 50}"
    sides = [side.read_until('"result"') for side in start_pair(command, command)]
    os.kill(sides[victim].pid, blow)
    outcome = sides[1 - victim].finish().failed(status, words)
    assert [record["type"] for record in outcome.records] == ["run", "result", "end"]
    assert outcome.seconds < 25


def test_ctrl_c_keeps_the_rows_and_ends_both(tmp_path):
    process = Process(f"fi_rma_bw --local -p shm {ENDLESS} --format json --output {tmp_path}/out")
    os.killpg(process.read_until('"result"').pid, signal.SIGINT)
    outcome = process.finish().failed(-signal.SIGINT, "interrupted")
    assert [record["type"] for record in outcome.records] == ["run", "result", "end"]
    assert (tmp_path / "out").read_text() == outcome.out
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


def test_a_waiting_server_ends_on_a_signal():
    port = new_port()
    server = Process(f"fi_rma_bw -B {port}").listening(port)
    server.popen.terminate()
    server.finish().failed(-signal.SIGTERM)


def test_the_local_server_does_not_outlive_its_client():
    process = Process(f"fi_rma_bw --local -p shm {ENDLESS}").read_until("bytes")
    process.popen.kill()
    assert process.finish().seconds < 15  # the server holds the pipes too


def test_suspending_both_is_not_a_timeout():
    process = Process("fi_rma_bw --local -p shm -S l:1,2 --duration 0.3 --timeout 1")
    os.killpg(process.read_until("bytes").pid, signal.SIGSTOP)
    time.sleep(1.5)
    os.killpg(process.pid, signal.SIGCONT)
    process.finish().ok()


@pytest.mark.parametrize("fault, status, words", [("hang", 110, "nothing has moved"),
                                                  ("block", 110, "nothing has moved"),
                                                  ("error", 1, "a transfer")])
def test_a_provider_that_fails_ends_both_with_the_reason(fault, status, words):
    command = "fi_rma_bw -p tcp -S 1k -I 100 --timeout 1"
    for side in pair(command, command, client_env=strict(fault=f"{fault}:5")):
        assert side.failed(status, words).records[-1]["status"] == status


def test_a_slow_provider_is_not_cut_off():
    result = local("fi_rma_bw -p tcp --direction uni -S 1k -I 10 -w 0 --slots 1 -W 5 --timeout 1 "
                   "-j 0", strict(fault="sleep:0+:120")).result
    assert result["seconds"] > 1.2


def test_strays_are_dropped_and_the_client_is_served():
    port = new_port()
    server = Process(f"fi_rma_bw -B {port}").listening(port)
    silent = [socket.create_connection(("127.0.0.1", port)) for _ in range(40)]
    with socket.create_connection(("127.0.0.1", port), timeout=30) as browser:
        browser.sendall(b"GET / HT")
        assert browser.recv(100) == b""
    silent[-1].sendall(b"fab")
    run(f"fi_rma_bw -p shm -S 8 -I 1 -P {port} 127.0.0.1").ok()
    server.finish().ok()
    for connection in silent:
        connection.close()


def test_a_second_pair_on_the_port_is_told_so():
    port = new_port()
    first = Process(f"fi_rma_bw -B {port}").listening(port)
    run(f"fi_rma_bw -B {port}").failed(98, f"port {port} is taken")
    Process(f"fi_rma_bw -p tcp {ENDLESS} -P {port} 127.0.0.1").read_until("bytes")
    run(f"fi_rma_bw -B {port}").failed(98, f"port {port} is taken")
    run(f"fi_rma_bw -P {port} --timeout 0.5 127.0.0.1").failed(110, "busy")
    assert first.popen.poll() is None


def test_a_server_of_another_kind_is_named():
    with socket.create_server(("127.0.0.1", 0)) as other:
        client = Process(f"fi_rma_bw -P {other.getsockname()[1]} 127.0.0.1")
        with other.accept()[0] as connection:
            connection.sendall(b"SSH-2.0-OpenSSH\r\n")
            client.finish().failed(71, "not fabmark")


def frame(**message):
    text = json.dumps(message).encode()
    return struct.pack("!I", len(text)) + text


def hello(**options):
    offer = {name: [text, 5] for name, text in options.items()}  # 5: from a command line
    return frame(type="hello", program="fi_rma_bw", options=offer, identity=None, wish={},
                 network=None)


@pytest.mark.parametrize("message, status, words", [
    (hello(window="0"), 1, "at least 1"),
    (hello(size="r:1,1,1g"), 1, "4096 sizes"),
    (hello(provider="../x"), 1, "no such provider"),
    (hello(output="planted"), 1, "may not set 'output'"),
    (hello(window=64), 1, "may not set 'window'"),
    (hello(samples="2", duration="1"), 1, "give one"),
    (frame(type="hello"), 71, "valid 'hello'"),
    (frame(type="pass"), 71, "valid 'hello'"),
    (frame(type="abort", abort=0, reason="\033[2Jbye"), 1, "on the client:  [2Jbye"),
    (b"\0\0\0\3{{{", 71, "malformed"),
    (b"\xff\xff\xff\xff", 71, "over 256 KiB"),
    (b"\0\0\1\0{", 110, "no sign of life"),
], ids=lambda value: "" if isinstance(value, bytes) else None)
def test_a_server_checks_what_a_client_sends(tmp_path, message, status, words):
    port = new_port()
    server = Process(f"fi_rma_bw -B {port} --timeout 1", cwd=tmp_path).listening(port)
    with socket.create_connection(("127.0.0.1", port)) as client:
        client.sendall(b"fabmarC\2" + message)
        server.finish().failed(status, words)
    assert not list(tmp_path.iterdir())


def test_peers_on_one_core_take_turns_and_say_so():
    result = local(f"fi_rma_bw -p shm -o writedata -W 1 -S 8 -I 2000 "
                   f"--pin-core {min(os.sched_getaffinity(0))}").result
    assert "shared-core" in result["flags"]
    # Without yielding, each transfer would wait out a time slice of a millisecond or more.
    assert result["client_cpu_pct"] / 100 * result["usec_per_xfer"] < 500


def test_peers_that_share_no_memory_are_refused_shm():
    port = new_port()
    apart = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs /dev/shm && exec "$@"', "sh"]
    sides = [Process(f"fi_rma_bw -B {port}", prefix=apart),
             Process(f"fi_rma_bw -p shm -P {port} 127.0.0.1")]
    for side in sides:
        side.finish().failed(61, "shares no memory")


def test_killing_both_leaves_nothing_in_shared_memory():
    process = Process(f"fi_rma_bw --local -p shm {ENDLESS}").read_until("bytes")
    os.killpg(process.pid, signal.SIGKILL)
    wait_for(lambda: process.popen.poll() is not None)
    assert os.listdir("/dev/shm") == []
