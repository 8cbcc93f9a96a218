"""fabmark conform: the report files, and the baseline."""

import json
from xml.etree import ElementTree

import pytest

from runner_support import case, end, listed, rows

AWKWARD = "<a href=\"x\"> & ]]> # TODO\n\0\x1b\ud800 ü"
MIXED = ("printf '\\377\\000\\033</system-out>\\nok 99\\n' >&2\n" + case("good")
         + case("absent", "skip", reason="lacks FI_RMA & <more>")
         + case(AWKWARD.replace("\0", ""), "fail", reason=AWKWARD) + case("hung", "timeout")
         + case("old", "fail", known="a bug") + case("mended", known="a bug") + end(1))
EXCLUDED = len(listed("quick")) - 1


def test_junit(stage):
    root = ElementTree.fromstring(stage.one(MIXED, "--junit -").out)
    for element in (root, root.find("testsuite")):
        counts = [int(element.get(key)) for key in ("tests", "failures", "errors", "skipped")]
        assert counts == [6 + EXCLUDED, 1, 1, 2 + EXCLUDED]
    assert root.find(".//*[@name='absent']/skipped").get("message") == "lacks FI_RMA & <more>"
    assert root.find(".//failure").get("message").startswith('<a href="x"> & ]]>')
    assert "</system-out>" in root.find(".//*[@name='hung']/system-out").text


def test_tap(stage):
    version, plan, *lines = stage.one(MIXED, "--tap -").out.splitlines()
    points = [line for line in lines if not line.startswith("#")]
    assert (version, plan) == ("TAP version 13", f"1..{len(points)}")
    assert len(points) == 6 + EXCLUDED
    kinds = [(line.startswith("ok"), line.partition(" # ")[2][:4])
             for line in points if 'fi_rdm -p "tcp"' in line]
    assert kinds == [(True, ""), (True, "SKIP"), (False, ""), (False, ""), (False, "TODO"),
                     (True, "TODO")]


def test_json(stage):
    outcome = stage.one(MIXED, "--json -")
    saved = json.loads(outcome.out)
    (run,) = saved["runs"]
    assert (saved["format"], run["provider"]) == (1, "tcp") and "Total Fail" in outcome.err
    assert run["totals"]["cases"] == {"pass": 2, "notrun": 1, "fail": 1, "timeout": 1, "crash": 0,
                                      "known": 1, "excluded": EXCLUDED}
    (test,) = [test for test in run["tests"] if test["name"] == "fi_rdm"]
    assert (test["verdict"], test["cases"][2]["reason"]) == ("timeout", AWKWARD)


def test_flood_of_output_is_cut_and_the_verdict_kept(stage):
    script = "yes 'a line of a debug log, and a long one' | head -c 13000000 >&2\n"
    outcome = stage.one(script + case("a", "fail") + end(1), "--json saved")
    assert rows(outcome) == {"fi_rdm": "Fail"} and len(outcome.out) < 100000
    assert "bytes left out" in (stage.path / "saved").read_text()


@pytest.mark.parametrize("now, status", [
    (case("a") + case("new", "skip"), 0), (case("a", "skip"), 1), ("", 1),
    (case("a", "fail", known="a bug"), 1)])
def test_baseline_in_the_file_that_is_then_replaced(stage, now, status):
    rest = case("b") + case("c", "skip") + end()
    stage.one(case("a") + rest, "--json saved").ok()
    outcome = stage.one(now + rest, "--baseline saved --json saved")
    assert (outcome.status, "it passed in the baseline" in outcome.out) == (status, status)
    (run,) = json.loads((stage.path / "saved").read_text())["runs"]
    assert run["totals"]["tests"]["fail"] == status


@pytest.mark.parametrize("text, words", [
    ("", "not a file from"), ("[]", "not a file from"), ('{"format": 2}', "format is 2"),
    ('{"format": 1, "runs": [{"provider": "shm", "tests": [{"name": "x", "cases": []}]}]}',
     "results for shm, not for tcp")])
def test_unusable_baseline_is_refused(stage, text, words):
    (stage.path / "saved").write_text(text)
    stage.conform("--baseline saved tcp").failed(101, words)
