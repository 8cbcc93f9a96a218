"""The automatic choice of provider and interface, between network namespaces."""

import socket

import pytest
from support import Process, local, new_port, pair, run, strict

QUICK = "-S 64 -I 10 -w 0"
OWN_SHM = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs /dev/shm && exec "$@"', "sh"]
MANAGEMENT = "10.8.0.1"


def between(hosts, server="", client="", address="10.9.0.1", program="fi_rma_bw", env=None):
    """Two hosts that share no memory, as two containers with one host name."""
    sides = (Process(f"{program} --format json {server}", env, prefix=hosts[0].prefix + OWN_SHM),
             Process(f"{program} --format json {client} {address}", env,
                     prefix=hosts[1].prefix + OWN_SHM))
    return [side.finish() for side in sides]


def domains(outcome):
    hosts = outcome.ok().records[0]["hosts"]
    return hosts["server"]["domain"], hosts["client"]["domain"]


def fates(outcome):
    return {entry["name"]: entry for entry in outcome.records[0]["choice"]["providers"]}


@pytest.fixture
def managed_hosts(two_hosts):
    """The two hosts with a management network too, which is a tunnel and so ranks lowest."""
    for number, host in enumerate(two_hosts, 1):
        host.run(f"ip link add mgmt type vxlan id 1 remote 10.9.1.{3 - number} dstport 4789")
        host.run(f"ip address add 10.8.0.{number}/24 dev mgmt")
        host.run("ip link set mgmt up")
    return two_hosts


def cut(hosts, link):
    """The link stays up, and drops all that the client sends."""
    for address in (f"10.9.{link}.1", f"fd09:{link}::1"):
        hosts[1].run(f"ip neighbour replace {address} lladdr 02:00:00:00:00:99 dev net{link}")


def test_peers_that_share_memory_take_shm():
    outcome = local(f"fi_rma_bw {QUICK} -p AUTO --explain")
    candidates = outcome.ok().records[0]["choice"]["providers"]
    ranks = [entry["rank"] for entry in candidates]
    assert outcome.result["provider"] == candidates[0]["name"] == "shm"
    assert [entry["chosen"] for entry in candidates] == [True] + [False] * (len(ranks) - 1)
    assert ranks == sorted(set(ranks), reverse=True)
    assert outcome.err.count("provider shm (rank 100) won") == 1
    assert "provider tcp (rank 50) lost: a higher rank won" in outcome.err


@pytest.mark.parametrize("command, provider, why", [
    ("fi_msg_bw", "tcp", "FI_EP_MSG"),
    ("fi_dgram_pingpong", "udp", "FI_EP_DGRAM"),
    ("fi_rdm_bw -c fd", "tcp", "-c fd"),
    ("fi_rdm_bw --rank 'UDP = 101' --rank sm2=1", "udp", "a higher rank won"),
])
def test_what_shm_loses_to(command, provider, why):
    outcome = local(f"{command} {QUICK}")
    assert outcome.result["provider"].split(";")[0] == provider
    assert why in fates(outcome)["shm"]["why"]


def test_one_host_name_with_two_shm_folders_is_no_shared_memory():
    port = new_port()
    server = Process(f"fi_rma_bw --format json -B {port}", prefix=OWN_SHM)
    client = run(f"fi_rma_bw {QUICK} --format json -P {port} 127.0.0.1")
    for side in server.finish(), client:
        assert side.result["provider"].startswith("tcp")
        assert "shares no memory" in fates(side)["shm"]["why"]


def test_a_provider_must_be_on_both_sides():
    for side in pair("fi_rma_bw", f"fi_rma_bw {QUICK}", server_env={"FI_PROVIDER": "^shm,sm2"}):
        assert side.result["provider"].startswith("tcp")
        assert "server" in fates(side)["shm"]["why"]


def test_a_provider_that_carries_nothing_gives_way(two_hosts):
    for family in "-4", "-6":
        two_hosts[1].run(f"ip {family} rule add ipproto {socket.IPPROTO_UDP} blackhole")
    for side in between(two_hosts, client=f"{QUICK} --rank udp=60"):
        assert side.result["provider"].startswith("tcp")
        assert fates(side)["udp"]["unreachable"]
        assert "provider udp (rank 60) failed" in side.err


def test_the_choice_obeys_mode_bits():
    outcome = local(f"fi_rdm_tagged_bw {QUICK} --rank tcp=200", strict(demand="all"))
    assert outcome.result["provider"].startswith("tcp")


def test_a_named_provider_is_never_replaced(two_hosts):
    for side in between(two_hosts, client=f"{QUICK} -p shm"):
        side.failed(61, "provider shm does not offer", "shares no memory")


@pytest.mark.parametrize("options, words", [
    ("--rank tcp=100", "shm and tcp would both have rank 100"),
    ("--rank tpc=7", "'tpc': no such provider"),
    ("--rank tcp", "write NAME=N"),
    ("--rank tcp=7 -p shm", "does not go with a named -p"),
    ("--iface eth9", "'eth9': no such interface; those with an address here are lo"),
    ("--exclude-iface eth9", "'eth9': no such interface"),
])
def test_mistakes_are_refused_before_serving(options, words):
    run(f"fi_rma_bw {options}").failed(1, words)


def test_peers_of_one_namespace_use_loopback(two_hosts):
    for side in between([two_hosts[0]] * 2, client=f"{QUICK} -p tcp"):
        assert domains(side) == ("lo", "lo")


def test_the_better_interface_beats_that_of_the_control_connection(managed_hosts):
    for side in between(managed_hosts, "--explain", f"{QUICK} --explain", MANAGEMENT):
        assert domains(side) == ("net0", "net0")
        assert side.records[0]["hosts"]["server"]["nic"]["mbit_per_s"] == 10000
        assert "ethernet, 10 Gb/s) won" in side.err
        assert "mgmt at 10.8.0.1" in side.err and "different network namespaces" in side.err


def test_among_equals_the_address_that_was_typed_stands(two_hosts):
    for side in between(two_hosts, client=QUICK, address="10.9.1.1"):
        assert domains(side) == ("net1", "net1")


def test_a_dead_interface_gives_way_to_the_next(managed_hosts):
    cut(managed_hosts, 0)
    for side in between(managed_hosts, client=f"{QUICK} -p tcp", address=MANAGEMENT):
        assert domains(side) == ("net1", "net1")
        assert "net0 at 10.9.0.1" in side.err and "failed: no answer" in side.err
        assert {path["server"]["interface"] for path in side.records[0]["choice"]["paths"]
                if path["unreachable"]} == {"net0"}


def test_an_address_that_answers_over_another_link_is_no_path(managed_hosts):
    managed_hosts[1].run("ip address flush dev net0")
    managed_hosts[1].run("ip route add 10.9.0.0/24 dev net1")
    for side in between(managed_hosts, client=f"{QUICK} -p tcp", address=MANAGEMENT):
        assert domains(side) == ("net1", "net1")
        whys = {path["server"]["address"]: path["why"]
                for path in side.records[0]["choice"]["paths"]}
        assert "another interface" in whys["10.9.0.1"]


@pytest.mark.parametrize("server, client, interface", [
    ("", "--iface MGMT", "mgmt"),
    ("--iface net1", "", "net1"),
    ("", "--exclude-iface net0 --exclude-iface 'docker*'", "net1"),
    ("--exclude-iface 'net*'", "", "mgmt"),
    ("", "-d net1", "net1"),
    ("", "-f 10.9.1.0/24", "net1"),
    ("", "-s 10.9.1.2", "net1"),
    (f"-s {MANAGEMENT}", "", "mgmt"),
])
def test_options_override_the_interface(managed_hosts, server, client, interface):
    for side in between(managed_hosts, server, f"{QUICK} -p tcp {client}", MANAGEMENT):
        assert domains(side) == (interface, interface)
        assert [path["server"]["interface"] for path in side.records[0]["choice"]["paths"]
                if path["chosen"]] == [interface]


def test_interfaces_that_do_not_meet_are_refused(two_hosts):
    for side in between(two_hosts, "-d net1", f"{QUICK} -d net0"):
        side.failed(113, "no interface that the options allow")
    between(two_hosts, client="-p tcp -d net9")[1].failed(61, "its domains are", "net1")


def test_a_named_interface_is_never_replaced(managed_hosts):
    cut(managed_hosts, 0)
    for side in between(managed_hosts, client=f"{QUICK} --iface net0", address=MANAGEMENT):
        side.failed(113, "net0 at 10.9.0.1: no answer")


def test_conformance_programs_choose_alike(managed_hosts):
    cut(managed_hosts, 0)
    for side in between(managed_hosts, "--explain", "--explain --case senddata", MANAGEMENT,
                        "fi_cq_data"):
        assert side.ok().records[0]["provider"].startswith("tcp")
        assert "net1 at 10.9.1.1" in side.err.split(") won")[0].splitlines()[-1]
