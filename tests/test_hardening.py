"""Hosts that allow little, and clients that ask too much."""

import json
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support import BUILD, ROOT, Process, local, new_port, pair

QUICK = "-S l:64,256k -W 4 -I 8 -w 0"
NO_ATTACH = [sys.executable, ROOT / "tests/confine.py", "no-attach"]
NO_HUGE_PAGES = [sys.executable, ROOT / "tests/confine.py", "no-huge-pages"]
ONE_CORE = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def shared_memory_of(size):
    return ["unshare", "--mount", "sh", "-c",
            f'mount -t tmpfs -o size={size} tmpfs /dev/shm && exec "$@"', "sh"]


def providers(outcome):
    return {result["provider"].split(";")[0] for result in outcome.ok().results}


def unlike_pair(options, server_prefix, client_prefix, env=None, program="fi_rma_bw"):
    port = new_port()
    sides = [Process(f"{program} --format json -B {port}", env, server_prefix),
             Process(f"{program} --format json {options} -P {port} 127.0.0.1", env, client_prefix)]
    return [side.finish() for side in sides]


@pytest.fixture
def public_program():
    """fi_rma_bw where another user can run it."""
    if subprocess.run([*NOBODY, "true"], stderr=subprocess.DEVNULL).returncode:
        pytest.skip("only the real root can become another user")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield shutil.copy(BUILD / "bin/fi_rma_bw", folder)


def test_an_ordinary_user_without_locked_memory(public_program):
    outcome = local(f"{public_program} {QUICK}", prefix=[*NOBODY, "prlimit", "--memlock=0"])
    assert providers(outcome) == {"shm"}


@pytest.mark.parametrize("prefixes", [(NOBODY, ()), ((), NOBODY)], ids=["server", "client"])
def test_peers_of_different_users_take_tcp_at_once(public_program, prefixes):
    for side in unlike_pair(QUICK, *prefixes, program=public_program):
        assert providers(side) == {"tcp"} and "failed" not in side.err


def test_tcp_joins_peers_on_loopback_that_share_no_memory():
    for side in unlike_pair(f"-p tcp {QUICK}", shared_memory_of("1g"), ()):
        assert providers(side) == {"tcp"}


def test_without_huge_pages_the_run_says_so():
    outcome = local(f"fi_rma_bw {QUICK}", prefix=NO_HUGE_PAGES)
    assert providers(outcome) == {"shm"} and " 0% on huge pages" in outcome.err


def test_a_single_core():
    outcome = local(f"fi_rma_bw {QUICK} --pin-core auto", prefix=ONE_CORE)
    assert providers(outcome) == {"shm"}
    assert all("shared-core" in result["flags"] for result in outcome.results)


def test_a_small_dev_shm_is_passed_over_or_named():
    small = shared_memory_of("1m")
    assert providers(local(f"fi_rma_bw {QUICK}", prefix=small)) == {"tcp"}
    local(f"fi_rma_bw -p shm {QUICK}", prefix=small).failed(61, "/dev/shm has 0 MiB", "enlarge")


def test_more_threads_than_dev_shm_has_room_for():
    cores = os.cpu_count()
    outcome = local(f"fi_rdm_bw_mt -p shm -n {min(cores + 1, 256)} {QUICK}",
                    prefix=shared_memory_of(f"{16 * cores + 1}m"))
    outcome.failed(61, "of /dev/shm", "lower -n")


def test_attach_denied_to_both_is_slower_and_says_so():
    outcome = local(f"fi_rma_bw {QUICK}", prefix=NO_ATTACH)
    assert providers(outcome) == {"shm"} and "copies large transfers twice" in outcome.err


def test_attach_denied_to_one_side_rules_out_shm_until_the_advice_is_taken():
    for side in unlike_pair(QUICK, NO_ATTACH, ()):
        assert providers(side) == {"tcp"} and "denied to the server only" in side.err
    for side in unlike_pair(f"-p shm {QUICK}", (), NO_ATTACH):
        side.failed(61, "denied to the client only", "FI_SHM_DISABLE_CMA=1")
    for side in unlike_pair(QUICK, NO_ATTACH, (), {"FI_SHM_DISABLE_CMA": "1"}):
        assert providers(side) == {"shm"}


def test_conformance_on_a_host_that_allows_little():
    prefix = [*shared_memory_of(f"{max(16 * os.cpu_count() + 1, 64)}m"), *ONE_CORE, *NO_HUGE_PAGES,
              *NO_ATTACH, "prlimit", "--memlock=0"]
    cases = local("fi_rdm -p shm", prefix=prefix).ok().records[:-1]
    assert "pass" in {case["result"] for case in cases}


def test_a_server_keeps_to_its_memory_limit():
    for side in pair("fi_rma_bw --memory-limit 600m", "fi_rma_bw -p shm -S 8m"):
        side.failed(12, "the server's --memory-limit is 629145600")


def test_a_server_gives_half_of_what_is_available_by_default(tmp_path):
    (tmp_path / "meminfo").write_text("MemAvailable: 2048 kB\n")
    short = ["unshare", "--mount", "sh", "-c",
             f'mount --bind {tmp_path}/meminfo /proc/meminfo && exec "$@"', "sh"]
    for side in unlike_pair("-p shm -S 8 -W 1 --huge-pages off", short, ()):
        side.failed(12, "--memory-limit is 1048576, half of what is available")


def test_what_the_provider_takes_counts_toward_the_limit():
    options = "-p shm -S 8 -W 1 -I 1 -w 0 --huge-pages off"
    for side in pair("fi_rdm_bw_mt --memory-limit 100m", f"fi_rdm_bw_mt -n 256 {options}"):
        side.failed(12, "--memory-limit")


def test_a_hook_named_by_the_client_is_not_installed():
    for side in pair("fi_rma_bw", "fi_rma_bw -p 'tcp;ofi_hook_monitor'"):
        side.failed(61, "does not offer")


def test_a_client_must_prove_that_it_shares_memory():
    """Or it could have shm open, and write to, any file in /dev/shm."""
    port = new_port()
    server = Process(f"fi_rma_bw -p shm -B {port}").listening(port)
    with socket.create_connection(("127.0.0.1", port)) as client, client.makefile("rb") as stream:
        client.sendall(b"fabmarC\2")
        stream.read(8)
        message = {"type": None}
        # By echoing, it claims to be on the server's own host.
        while message["type"] != "page":
            message = json.loads(stream.read(*struct.unpack("!I", stream.read(4))))
            text = json.dumps({**message, "found": True}).encode()
            client.sendall(struct.pack("!I", len(text)) + text)
        server.finish().failed(71, "valid 'page'")


def test_the_files_of_a_killed_child_go_and_no_others():
    process = Process("fi_rma_bw --local -p tcp -S l:1,4m -W 4 -I 20000 -w 0").read_until("bytes")
    (child,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    its, other = (Path(f"/dev/shm/{pid}:{os.getuid()}:0") for pid in (child, f"{child}0"))
    its.touch()
    other.touch()
    os.kill(int(child), signal.SIGKILL)
    process.finish().failed(104)
    other.unlink()
    assert not its.exists()


def test_the_automatic_choice_tries_a_provider_without_shared_contexts():
    (case, _) = local("fi_shared_ctx --case all-at-once --data-progress manual").ok().records
    assert case["result"] == "pass"
