"""The programs that time each iteration."""

import pytest
import yaml
from support import local, logged, pair, run, strict

PERCENTILES = ["min_usec", "p50_usec", "p99_usec", "p999_usec", "max_usec"]


@pytest.mark.parametrize("workload, share", [
    ("fi_rdm_pingpong -p tcp", 1 / 2),
    ("fi_dgram_pingpong -p udp -T 5", 1 / 2),
    ("fi_rma_pingpong -p tcp -o write", 1 / 2),
    ("fi_rma_pingpong -p tcp -o read", 1),
    ("fi_rma_tx_completion -p tcp", 1),
    ("fi_atomic_perf -p tcp", 1),
])
def test_one_slow_iteration_shows_at_the_top_and_in_the_mean(workload, share):
    """One post of the client's in 200 takes 0.6 s. A round trip counts as two transfers."""
    command = f"{workload} -S 512 -I 100 --samples 2 -w 5"
    server, client = (side.result
                      for side in pair(command, command, client_env=strict(fault="sleep:30:600")))
    figures = [client[key] for key in PERCENTILES]
    assert figures == sorted(figures) == [server[key] for key in PERCENTILES]
    assert client["p99_usec"] < 0.6e6 * share <= client["max_usec"] < 1.2e6 * share
    assert client["usec_per_xfer"] == pytest.approx(client["seconds"] * 1e6 / 200 * share)
    assert client["seconds"] >= 0.6 and client["slots"] == 1


def test_warm_up_stays_out_of_the_percentiles():
    result = local("fi_rdm_pingpong -p tcp -S 512 -I 10 -w 5", strict(fault="sleep:4:1000")).result
    assert result["max_usec"] < 0.5e6 and result["warmup_seconds"] >= 1


def test_a_single_iteration_is_its_own_percentiles():
    result = local("fi_rdm_pingpong -p shm -S 8 -I 1").result
    assert [result[key] for key in PERCENTILES] == pytest.approx([result["usec_per_xfer"]] * 5)
    assert result["clock_cost_ns"] > 0


def test_the_table_and_yaml_add_the_percentiles():
    command = "fi_rdm_pingpong -p shm -S 1k -I 1000 --local"
    header, row = run(command).ok().out.splitlines()
    assert header.split()[7:] == ["ci95", "min", "p50", "p99", "p99.9", "max", "flags"]
    assert row.split()[:3] == ["1k", "1k", "1.9m"]
    ((entry,),) = yaml.safe_load(run(f"{command} -m").ok().out).values()
    assert entry["total"] == 2 * 1024 * 1000 and set(PERCENTILES) < set(entry)


def test_local_completion_is_not_delivery_unless_asked():
    command = "fi_rma_tx_completion -p tcp -S 1k -I 3 -w 0"
    late = {"delay_ms": 200, "withhold": "order"}
    assert local(command, strict(**late)).result["p50_usec"] < 200000
    assert local(f"{command} -U", strict(**late)).result["min_usec"] >= 199000


@pytest.mark.parametrize("op", ["write", "writedata"])
def test_a_round_trip_waits_for_both_writes(op):
    result = local(f"fi_rma_pingpong -p tcp -o {op} -S 1k -I 5 -w 0", strict(delay_ms=20)).result
    assert result["min_usec"] >= 19900


def test_the_last_byte_changes_with_every_lap():
    result = local("fi_rma_pingpong -p shm -S 1 --slots 3 -I 1000 --samples 2 -w 4").result
    assert result["delivery_proof"] == "last-byte"
    local("fi_rma_pingpong -p shm -S 0").failed(1, "no last byte")


def test_receives_can_be_posted_late(tmp_path):
    result, client, _ = logged("fi_rdm_tagged_pingpong -p tcp -r -S 1k -I 50 -w 0 -v",
                               tmp_path / "log")
    assert result["iterations"] == 50 and client["fi_tsend"] == 51


def test_options_of_streams_are_refused():
    local("fi_rdm_pingpong -W 8").failed(1, "one transfer outstanding")
    local("fi_rdm_cntr_pingpong -t queue").failed(1, "takes counter")


@pytest.mark.parametrize("loser", ["client_env", "server_env"])
def test_a_lost_datagram_is_counted_and_both_finish(loser):
    command = "fi_dgram_pingpong -p udp -S l:100,1000 -I 50 -w 0 -T 1"
    for side in pair(command, command, **{loser: strict(fault="drop:49")}):
        lossy, whole = side.ok().results
        assert (lossy["iterations"], lossy["lost"], whole["lost"]) == (50, 1, 0)
        assert "lossy" in lossy["flags"] and lossy["seconds"] < 1


def test_a_late_reply_is_not_taken_for_a_quick_one():
    command = "fi_dgram_pingpong -p udp -S 100 -I 20 -w 0 -T 0.2 -v"
    for side in pair(command, command, server_env=strict(fault="sleep:5:500")):
        assert side.result["lost"] >= 1 and side.result["iterations"] == 20


def test_a_doubled_datagram_is_harmless():
    result = local("fi_dgram_pingpong -p udp -S 64 -I 100 -w 0", strict(fault="twice:5")).result
    assert result["iterations"] == 100


def test_losing_every_datagram_is_a_timeout():
    local("fi_dgram_pingpong -p udp -S 8 -T 0.1 --timeout 0.5",
          strict(fault="drop:0+")).failed(110, "every datagram")


def test_sizes_past_a_datagram_are_left_out_or_refused():
    outcome = local("fi_dgram_pingpong -p udp -I 1").ok()
    assert [each["size"] for each in outcome.results] == [64, 256, 1024]
    assert "3 sizes are left out" in outcome.err
    local("fi_dgram_pingpong -p udp -S l:64,2k").failed(61, "-S 2048", "at most 1472")


def test_registration_and_release_add_up():
    result = local("fi_mr_perf -p tcp -S 1m -I 100").result
    assert result["register_usec"] > 0 and result["release_usec"] > 0
    assert result["register_usec"] + result["release_usec"] == pytest.approx(
        result["usec_per_xfer"])
