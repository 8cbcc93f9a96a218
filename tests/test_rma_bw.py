"""fi_rma_bw over the real providers."""

import pytest
from support import Process, asan, libfabric_version, local, new_port, sanitizer_runtime

FABRICS = [("shm", "rdm"), ("tcp", "rdm"), ("tcp", "msg"), ("tcp;ofi_rxm", "rdm"),
           ("sockets", "rdm"), ("sockets", "msg"), ("udp;ofi_rxd", "rdm")]
SIZES = [1, 100, 5000, 70001]

# Excuses one leak of the provider's, which takes whole stacks to recognise.
SOCKETS_LEAK = asan("fast_unwind_on_malloc=0")


@pytest.mark.parametrize("direction, address", [("uni", "127.0.0.1"), ("bi", "::1")])
@pytest.mark.parametrize("op", ["write", "writedata", "read"])
@pytest.mark.parametrize("provider, endpoint", FABRICS)
def test_every_operation_on_every_provider(provider, endpoint, op, direction, address):
    # 65 leaves a partial window.
    outcome = local(f"fi_rma_bw -p '{provider}' -e {endpoint} -o {op} --direction {direction} "
                    f"-s {address} -S l:{','.join(map(str, SIZES))} -I 65 -W 64 -w 130",
                    SOCKETS_LEAK if (provider, endpoint) == ("sockets", "msg") else None).ok()
    assert [result["size"] for result in outcome.results] == SIZES
    for result in outcome.results:
        assert (result["op"], result["direction"]) == (op, direction)
        assert (result["iterations"], result["warmup_iterations"]) == (65, 130)
        assert result["provider"].startswith(provider)
        assert result["mb_per_s"] == pytest.approx(result["size"] * 65 / result["seconds"] / 1e6)
        assert result["total_mb_per_s"] == pytest.approx(
            result["mb_per_s"] * (2 if direction == "bi" else 1))


@pytest.mark.parametrize("op, direction", [("write", "bi"), ("read", "bi"), ("writedata", "uni")])
def test_the_default_sweep(op, direction):
    results = local(f"fi_rma_bw -p shm -o {op}").ok().results
    assert [result["size"] for result in results] == [64, 256, 1024, 4096, 65536, 1048576]
    for result in results:
        assert (result["direction"], result["window"], result["slots"]) == (direction, 64, 64)
        assert result["samples"] >= 3 and result["warmup_iterations"] >= 64
        assert (result["ci95_pct"] > 2) == ("unsteady" in result["flags"])
        assert sum(each["iterations"] for each in result["passes"]) == result["iterations"]
        assert sum(each["seconds"] for each in result["passes"]) == pytest.approx(result["seconds"])


@pytest.mark.parametrize("shape", ["-W 1", "-W 7 --slots 3", "-W 2 --slots 50 -l", "-W 3000"])
@pytest.mark.parametrize("work", ["-p shm -o write -v", "-p tcp -o read -v", "-p shm -o writedata",
                                  "-p tcp -o writedata --direction bi"])
def test_windows_and_working_sets(work, shape):
    result = local(f"fi_rma_bw {work} {shape} -S 4100 -I 3011 -w 0").result
    assert result["iterations"] == 3011
    assert result["verified"] == ("includes-checking" in result["flags"]) == ("-v" in work)


def test_samples_and_duration():
    result = local("fi_rma_bw -p shm -S 64 -I 1e3 --samples 5").result
    assert (result["samples"], result["iterations"]) == (5, 5000) and result["ci95_pct"] >= 0
    assert local("fi_rma_bw -p shm -S 64 -I 10").result["ci95_pct"] is None
    assert local("fi_rma_bw -p shm -S 64 --duration 300ms").result["seconds"] >= 0.3


def test_empty_transfers():
    assert local("fi_rma_bw -p tcp -S 0 -I 100 -v").result["mb_per_s"] == 0


@pytest.mark.skipif(bool(sanitizer_runtime()), reason="a minute of page faults")
def test_a_transfer_past_32_bits():
    outcome = Process("fi_rma_bw -p tcp -S 4294967297 -W 1 -I 1 -w 0 --direction uni --local "
                      "--format json").finish(300)
    if outcome.status == 12:
        pytest.skip(outcome.err)
    assert outcome.result["size"] == 4294967297
    assert outcome.result["mb_per_s"] == pytest.approx(4294.967297 / outcome.result["seconds"])


@pytest.mark.parametrize("setting", ["on", "off"])
def test_huge_pages_are_recorded_as_granted(setting):
    run = local(f"fi_rma_bw -p shm -S 64k -I 1 --huge-pages {setting}").ok().records[0]
    assert run["variables"]["huge-pages"] == setting
    for host in run["hosts"].values():
        assert host["buffer_bytes"] == 2 * 64 * 65536
        assert host["huge_page_bytes"] <= (host["buffer_bytes"] if setting == "on" else 0)


def test_the_resolved_provider_is_shown():
    outcome = local("fi_rma_bw -p udp -S 64 -I 1")
    assert outcome.result["provider"] == outcome.records[0]["provider"] == "udp;ofi_rxd"
    assert "provider udp;ofi_rxd" in outcome.err


def across(hosts, server, client):
    sides = [Process(f"fi_rma_bw --format json {options}", prefix=host.prefix)
             for host, options in zip(hosts, (server, client))]
    return [side.finish().ok() for side in sides]


def domains(outcome):
    return {host["domain"] for host in outcome.records[0]["hosts"].values()}


@pytest.mark.parametrize("address", ["10.9.1.1", "fd09:1::1"])
@pytest.mark.parametrize("work", ["-p tcp", "-p tcp -e msg -o read",
                                  "-p 'udp;ofi_rxd' -o writedata"])
def test_two_hosts_use_the_link_that_they_met_on(two_hosts, work, address):
    server, client = across(two_hosts, "", f"{work} -S l:64,20k -I 100 -v {address}")
    assert len(client.results) == 2 and domains(client) == {"net1"}
    assert ([result["mb_per_s"] for result in server.results]
            == [result["mb_per_s"] for result in client.results])


def test_two_hosts_can_meet_on_one_link_and_measure_another(two_hosts):
    port = new_port()
    _, client = across(two_hosts, f"-E={port}",
                       f"-p tcp -S 64 -I 10 -b{port} -O 10.9.0.1 10.9.1.1")
    assert domains(client) == {"net1"}


def test_a_slow_link_is_measured_truly_and_not_cut_off(two_hosts):
    two_hosts[1].run("tc qdisc add dev net0 root tbf rate 16mbit burst 16k latency 100ms")
    # The socket takes much of this at once, and one transfer outlasts the timeout.
    _, client = across(two_hosts, "--timeout 1",
                       "--timeout 1 -p tcp --direction uni -S 3m -W 1 -I 1 -w 0 10.9.0.1")
    assert client.result["mb_per_s"] < 2.05 and client.result["seconds"] > 1


def test_injected_writes_do_not_pile_up_behind_a_slow_link(two_hosts):
    two_hosts[1].run("tc qdisc add dev net0 root tbf rate 16mbit burst 16k latency 100ms")
    _, client = across(two_hosts, "--timeout 1",
                       "--timeout 1 -p tcp --direction uni -S 64 -I 50000 -w 0 10.9.0.1")
    assert client.result["call"] == "fi_inject_write" and client.result["seconds"] > 1.5


def test_the_recorded_window_is_the_one_in_force():
    assert local("fi_rma_bw -p shm -S 8 -I 9 --slots 3 -v").result["window"] == 3


def test_provider_bug_rxd_never_completes_an_empty_read():
    """man/fabmark-providers.7.md lists it. This fails once a libfabric mends it."""
    if libfabric_version() > (2, 6):
        pytest.skip("not tried on this libfabric")
    local("fi_rma_bw -p 'udp;ofi_rxd' -o read -S 0 -I 1 --timeout 0.5").failed(110, "nothing")
