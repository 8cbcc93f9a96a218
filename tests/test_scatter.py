"""fi_rma_scatter."""

import re

import pytest
from support import local, logged, run, strict


def columns(options):
    lines = run(f"fi_rma_scatter --show-layout {options}").ok().out.splitlines()
    return ["".join(column) for column in zip(*map(str.split, lines))]


def test_show_layout():
    assert columns("--blocks 10") == ["0123456789", "0123012301", "0001112233"]
    assert columns("--blocks 5 --src-layout Block --src-regions 2 --dst-layout ROUND-ROBIN "
                   "--dst-regions 9") == ["01234", "00011", "01234"]
    run("fi_rma_scatter --show-layout --src-regions 0").failed(1, "--src-regions")


@pytest.mark.parametrize("merge", ["", "--merge"])
@pytest.mark.parametrize("provider, op, shape", [
    ("shm", "write", ""),
    ("shm", "read", "--blocks 3 --src-regions 7 --dst-regions 5"),
    ("tcp", "write", "--blocks 101 --src-layout block --dst-layout round-robin -W 3 -l"),
    ("tcp", "read", "--blocks 10 --dst-regions 3 --direction bi -t counter"),
    ("sockets", "write", "--blocks 1 --data-progress manual"),
    ("udp;ofi_rxd", "write", "--blocks 10"),
])
def test_every_block_reaches_its_place(provider, op, shape, merge):
    outcome = local(f"fi_rma_scatter -p '{provider}' -o {op} {shape} {merge} -S l:1,100,4100 -I 3 "
                    "-w 1 -v").ok()
    blocks = outcome.records[0]["variables"]["blocks"]
    assert len(outcome.results) == 3
    for result in outcome.results:
        assert result["slots"] == result["transfers_per_iteration"] == blocks
        assert result["mb_per_s"] == pytest.approx(
            3 * blocks * result["size"] / result["seconds"] / 1e6)
        assert result["min_usec"] <= result["seconds"] * 1e6 / 3 <= result["max_usec"]


@pytest.mark.parametrize("op", ["write", "read"])
def test_merging_stays_within_the_providers_limits(tmp_path, op):
    command = f"fi_rma_scatter -p tcp -o {op} --blocks 10 -S 100 -I 5 -w 0 --merge"
    result, client, _ = logged(command, tmp_path / "log", demand="all")
    per_operation = result["blocks_per_operation"]
    assert client["max_segments"] == per_operation > 1
    assert client[f"fi_{op}msg"] == 6 * -(-10 // per_operation)


@pytest.mark.parametrize("fault, words", [
    ("overrun:7", "offset 100 (outside block 7, from region 3 to region 2)"),
    ("misplace:7:1", "offset 0 (block 7, from region 3 to region 2)"),
    ("drop:13", "transfer 13 of size 100"),
])
def test_a_block_out_of_place_is_named(fault, words):
    local("fi_rma_scatter -p tcp --blocks 10 -S 100 -I 3 -w 0 -v",
          strict(fault=fault)).failed(5, words)


def test_the_closing_check_sees_the_bytes_around_the_blocks():
    outcome = local("fi_rma_scatter -p tcp --blocks 10 -S 128 -I 3", strict(fault="overrun:0+"))
    assert not outcome.failed(5, "outside block").results


@pytest.mark.parametrize("withheld", ["", "order", "order,delivery"])
def test_each_batch_waits_for_delivery(withheld):
    settings = {"withhold": withheld} if withheld else {}
    result = local("fi_rma_scatter -p tcp --blocks 10 -S 100 -I 3 -w 0",
                   strict(delay_ms=50, **settings)).result
    assert result["min_usec"] >= 49900


def test_too_many_blocks_for_the_memory_are_refused():
    outcome = local("fi_rma_scatter -p tcp --blocks 1e7 -S 1m").failed(12, "--blocks")
    assert int(re.search(r"need (\d+) bytes", outcome.err)[1]) > 2e13
