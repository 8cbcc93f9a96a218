"""The four formats, --output and the progress line."""

import csv
import os
import pty
import subprocess

import pytest
import yaml
from support import Process, json_lines, local, run, strict

QUICK = "fi_rma_bw --local -p 'tcp;ofi_rxm' -S l:64,1536,4097 -I 1500 --samples 2"


def with_saved(options, path):
    outcome = run(f"{QUICK} {options} --output '{path}'").ok()
    return outcome, json_lines(path.read_text())[1:-1]


def test_the_table_keeps_fabtests_columns(tmp_path):
    outcome, saved = with_saved("", tmp_path / "out")
    header, *rows = outcome.out.splitlines()
    assert header.startswith(
        "bytes   iters   total       time     MB/sec    usec/xfer   Mxfers/sec")
    assert [row.split()[:3] for row in rows] == [["64", "3k", "187k"], ["1.5k", "3k", "4.3m"],
                                                 ["4097", "3k", "11m"]]
    for row, result in zip(rows, saved):
        assert [float(cell) for cell in row.split()[4:7]] == pytest.approx(
            [result["mb_per_s"], result["usec_per_xfer"], result["mxfers_per_s"]], rel=1e-3)
        assert float(row.split()[7].rstrip("%")) == pytest.approx(result["ci95_pct"], abs=0.06)


@pytest.mark.parametrize("name", ["plain", "a: b #c \"d\" [é]"])
def test_yaml_keeps_fabtests_keys_and_the_users_words(tmp_path, name):
    outcome, saved = with_saved("-m", tmp_path / name)
    ((command, rows),) = yaml.safe_load(outcome.out).items()
    assert command.endswith(f"-m --output {tmp_path / name}")
    for row, result in zip(rows, saved, strict=True):
        assert list(row)[:7] == ["xfer_size", "iterations", "total", "time", "MB/sec", "usec/xfer",
                                 "Mxfers/sec"]
        assert row["total"] == result["size"] * 3000
        assert row["MB/sec"] == pytest.approx(result["mb_per_s"], rel=1e-4)


def test_csv_has_the_fields_of_the_record(tmp_path):
    outcome, saved = with_saved("--format CSV", tmp_path / "out")
    for row, result in zip(csv.DictReader(outcome.out.splitlines()), saved, strict=True):
        assert set(row) == set(result) - {"type", "passes", "varied"}
        assert (row["provider"], row["verified"]) == ("tcp;ofi_rxm", "false")
        assert float(row["mb_per_s"]) == result["mb_per_s"]


def test_json_has_a_run_results_and_an_end(tmp_path):
    (tmp_path / "out").write_text("an earlier run\n" * 10000)
    outcome = run(f"{QUICK} --format json --output {tmp_path}/out",
                  {"FI_TCP_TX_SIZE": "512", "FI_OPX_UUID": "hush", "FI_X_AUTH_KEY": "hush",
                   "FI_ODD": "\udcff", "OTHER": "hush"}).ok()
    assert (tmp_path / "out").read_text() == outcome.out and "hush" not in outcome.out
    first, *results, last = outcome.records
    assert (first["type"], first["format"], first["provider"]) == ("run", 1, "tcp;ofi_rxm")
    assert first["command"][1:4] == ["--local", "-p", "tcp;ofi_rxm"]
    assert first["environment"] == {"FI_TCP_TX_SIZE": "512", "FI_OPX_UUID": "***",
                                    "FI_X_AUTH_KEY": "***", "FI_ODD": "?"}
    assert {host["name"] for host in first["hosts"].values()} == {os.uname().nodename}
    assert set(results[0]) >= set("provider op direction size window slots iterations seconds "
                                  "samples mb_per_s usec_per_xfer mxfers_per_s ci95_pct "
                                  "warmup_iterations warmup_seconds verified".split())
    assert last == {"type": "end", "status": 0, "error": None}


def test_a_run_that_never_starts_keeps_earlier_results_and_adds_its_failure(tmp_path):
    (tmp_path / "out").write_text("an earlier run\n")
    outcome = local(f"fi_rma_bw -p shm -e msg --output {tmp_path}/out").failed(61)
    assert (tmp_path / "out").read_text() == "an earlier run\n" + outcome.out


def test_a_usage_error_under_json_is_json():
    (end,) = local("fi_rma_bw -S '\"\udcff'").failed(1).records
    assert end["status"] == 1 and "'\"?'" in end["error"]


def test_rows_survive_a_later_failure(tmp_path):
    outcome = local(f"fi_rma_bw -p tcp -S l:64,1k -I 10 --output {tmp_path}/out",
                    strict(fault="zero:0+", min_size=1024)).failed(5)
    assert [result["size"] for result in outcome.results] == [64]
    assert outcome.records[-1]["status"] == 5
    assert (tmp_path / "out").read_text() == outcome.out


@pytest.mark.parametrize("options", ["", "-m", "--format csv", "--format json", "-h"])
def test_a_full_disk_is_a_failure(options):
    with open("/dev/full", "w") as full:
        run(f"{QUICK} {options}", stdout=full).failed(1 if options == "-h" else 28, "cannot write")


def test_other_failed_writes():
    run(f"{QUICK} --output /dev/full").failed(28, "/dev/full")
    run(QUICK, prefix=["sh", "-c", 'exec "$@" >&-', "sh"]).failed(9, "cannot write")
    reader, writer = os.pipe()
    os.close(reader)
    run(QUICK, stdout=writer).failed(32, "cannot write")
    os.close(writer)


def test_progress_shows_only_on_a_terminal():
    command = "fi_rma_bw --local -p shm -S 4k --duration 1"
    assert "measuring" not in run(command).ok().err
    screen, terminal = pty.openpty()
    outcome = Process(command, stderr=terminal, stdout=subprocess.PIPE).finish().ok()
    shown = os.read(screen, 65536).decode()
    os.close(screen)
    os.close(terminal)
    assert "size 4k (1 of 1): measuring" in shown and shown.endswith("\r\033[K")
    assert len(outcome.out.splitlines()) == 2
