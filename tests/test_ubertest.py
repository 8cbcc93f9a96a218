"""fi_ubertest, over real providers."""

import json
import os
import subprocess

import pytest
from support import BUILD, PATIENCE, gpudirect, strict

FILE = """\ufeff# Two calls, on one endpoint\r
{ Prov_Name: TCP, ep_type: [fi_ep_msg], class_function: [FT_FUNC_SEND, FT_FUNC_SENDV,],\r
  test_flags: FT_FLAG_QUICKTEST },\r
"""


def ubertest(*arguments, environment=None):
    return subprocess.run([BUILD / "bin/fi_ubertest", "--local", *arguments], text=True,
                          capture_output=True, timeout=PATIENCE,
                          env={**os.environ, **(environment or {})})


def results(done):
    records = map(json.loads, done.stdout.splitlines())
    return {each["name"]: each["result"] for each in records
            if each["type"] == "case" and not (each["known"] and each["result"] != "pass")}


def test_the_default_matrix_passes_and_a_name_reruns_its_combination():
    found = results(ubertest("-p", "tcp", "-e", "msg", "--format", "json"))
    assert {"send", "senddata", "writev", "readmsg"} <= {name.split(".")[1] for name in found}
    assert set(found.values()) == {"pass"}
    name = list(found)[-1]
    assert results(ubertest("-p", "tcp", "--case", name, "--format", "json")) == {name: "pass"}


def test_a_file_runs_and_ends_with_the_counts(tmp_path):
    (tmp_path / "a.test").write_text(FILE)
    done = ubertest("-u", tmp_path / "a.test")
    assert done.returncode == 0, done.stderr
    assert done.stdout.endswith(
        "Success: 2\nSkipped: 0\nENODATA: 0\nENOSYS : 0\nEIO    : 0\nERROR  : 0\n")


def test_an_unknown_key_is_named_with_its_line(tmp_path):
    (tmp_path / "a.test").write_text(FILE.replace("test_flags", "test_flag"))
    done = ubertest("-u", tmp_path / "a.test")
    assert done.returncode == 1 and "line 3: unknown key 'test_flag'" in done.stderr


def test_wrong_data_fails_and_the_rest_go_on(tmp_path):
    (tmp_path / "a.test").write_text(FILE)
    done = ubertest("-u", tmp_path / "a.test", "--format", "json",
                    environment=strict(fault="flip:3"))
    assert done.returncode == 5
    assert list(results(done).values()) == ["fail", "fail"]


@pytest.mark.parametrize("arguments, environment", [
    pytest.param([], strict(demand="all"), id="host"),
    pytest.param(["-D", "cuda"], gpudirect(demand="all"), id="cuda")])
def test_the_matrix_obeys_every_mode(arguments, environment):
    done = ubertest("-p", "tcp", "-e", "msg", "--format", "json", *arguments,
                    environment=environment)
    assert done.returncode == 0, done.stderr
    assert set(results(done).values()) == {"pass"}
