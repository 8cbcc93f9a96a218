"""Reading results, and fabmark compare, on results with a known truth."""

import json
import math
import random
import sys

import pytest

from support import ROOT, run

sys.path.insert(0, str(ROOT / "scripts"))
from fabmark import compare_pairs, compare_score, results, stats  # noqa: E402

FABTESTS = """---
/opt/bin/fi_rdm_bw -p tcp -S l:64,256 -m 10.0.0.1 :
- { xfer_size: 64, iterations: 100, total: 6400, time: 0.000064, MB/sec: RATE, usec/xfer: 0.640000, Mxfers/sec: 1.562500 }
libfabric:1234:warn: a line of the log
- { xfer_size: 256, iterations: 100, total: 25600, time: 0.000064, MB/sec: 400.000000, usec/xfer: 0.640000, Mxfers/sec: 1.562500 }
"""  # noqa: E501


def process(rates, variables=None, head=None, **fields):
    """`rates` has, for each size, a rate or the (distance, rate) of each pass."""
    records = [{"type": "run", "format": 1, "program": "fi_rdm_bw", "variables": variables or {},
                **(head or {})}]
    for size, passes in rates.items():
        passes = passes if isinstance(passes, list) else [(None, passes)]
        rate = sum(rate for _, rate in passes) / len(passes)
        records.append({"type": "result", "provider": "tcp", "op": "msg", "direction": "uni",
                        "size": size, "window": 64, "slots": 64, "mb_per_s": rate,
                        "usec_per_xfer": size / rate, "ci95_pct": 1,
                        "passes": [{"iterations": rate, "seconds": 1, "core_distance_ns": distance}
                                   for distance, rate in passes], **fields})
    return [*records, {"type": "end", "status": 0, "error": None}]


def repeats(rates, **more):
    def scaled(passes, by):
        return [(d, rate * by) for d, rate in passes] if isinstance(passes, list) else passes * by
    return [record for by in (0.995, 1, 1.005, 1) for record in
            process({size: scaled(each, by) for size, each in rates.items()}, **more)]


def text_of(records):
    return records if isinstance(records, str) else "".join(f"{json.dumps(r)}\n" for r in records)


def read(tmp_path, records):
    (tmp_path / "r.jsonl").write_text(text_of(records))
    return results.read([tmp_path])


@pytest.fixture
def compare(tmp_path):
    def call(old, new, options="--format json"):
        (tmp_path / "old").write_text(text_of(old))
        (tmp_path / "new").write_text(text_of(new))
        return run(f"fabmark compare old new {options}", cwd=tmp_path)
    return call


def verdicts(outcome):
    return [record["verdict"] for record in outcome.records[:-1]]


def test_students_t():
    for tail, freedom, limit in [(0.025, 1, 12.706), (0.025, 2, 4.303), (0.025, 9, 2.262),
                                 (0.0005, 10, 4.587), (0.025, 1000, 1.962)]:
        assert stats.t_limit(tail, freedom) == pytest.approx(limit, abs=0.001)


def test_intervals_are_between_processes_where_there_are_several(tmp_path):
    many, one = read(tmp_path, [*process({8: 90, 9: 50}), {"type": "reply"}, {"type": "variable"},
                                *process({8: 100}), *process({8: 110})]).points
    assert many.estimate("mb_per_s") == stats.Estimate(100, pytest.approx(24.84, abs=0.01), 3,
                                                       "between")
    assert one.estimate("mb_per_s") == stats.Estimate(50, 0.5, 1, "within")
    assert one.estimate("p99_usec") is None


def test_only_like_results_are_grouped_and_a_pair_counts_once(tmp_path):
    data = read(tmp_path, [*process({8: 1}, seconds=3), *process({8: 1}, slots=1),
                           *process({8: 1}, head={"role": "server"}, seconds=3),
                           *process({8: 1}, {"huge-pages": "off"}),
                           *process({8: 1}, settings={"inject": 0}, varied=["inject"])])
    assert [len(point.samples) for point in data.points] == [1] * 4
    assert data.points[-1].varied == {"inject": 0}


@pytest.mark.parametrize("whole", [text_of(process({64: 1, 256: 2})[:-1]),
                                   FABTESTS.replace("RATE", "1.0")])
def test_a_last_line_cut_anywhere_leaves_the_rest(tmp_path, whole):
    for cut in range(whole.rindex("\n", 0, -1) + 16, len(whole) - 1, 7):
        data = read(tmp_path, "\ufeff" + whole[:cut].replace("\n", "\r\n\r\n"))
        assert [point.work["size"] for point in data.points] == [64]
        assert ["truncated" in warning for warning in data.warnings] == [True]


def test_fields_of_the_wrong_kind_do_not_crash(tmp_path):
    chance = random.Random(1)
    rules = compare_score.Rules(0.05, 0.05, frozenset())
    for _ in range(200):
        records = repeats({8: [(50, 9), (200, 3)]}, head={"hosts": {}, "plan": {}}, flags=[])
        for record in chance.sample(records, 4):
            key = chance.choice([key for key in record if key not in ("format", "type")])
            record[key] = chance.choice([None, 0, -1, "x", [], [1], {"a": []}, math.nan, 10**400])
        points = read(tmp_path, records).points
        rows = compare_score.score(list(compare_pairs.pair_up(points, points)), rules)
        assert not any(row.change for row in rows)


def test_each_verdict(compare):
    outcome = compare(repeats({1: 100, 2: 100, 3: 100, 4: 100, 5: 100}),
                      repeats({1: 90, 2: 110, 3: 101, 4: 95.3, 6: 100})).failed(1)
    assert verdicts(outcome) == ["slower", "faster", "same", "inconclusive", "only new", "only old"]
    low, high = outcome.records[0]["interval_pct"]
    assert -12 < low < outcome.records[0]["change_pct"] == pytest.approx(-10) and -10 < high < -8


def test_the_threshold_and_the_table(compare):
    outcome = compare(repeats({64: 100}), repeats({64: 90}), "--threshold 15%").ok()
    assert "64 100 90 4/4 -10.0% -10.6% to -9.4% same" in " ".join(outcome.out.split())


def test_a_longer_latency_is_slower(compare):
    old, new = (repeats({8: rate}, head={"program": "fi_rdm_pingpong"}) for rate in (8, 4))
    row = compare(old, new).failed(1).records[0]
    assert (row["metric"], round(row["new"]), round(row["change_pct"])) == ("usec_per_xfer", 2, -50)


def granted(count):
    host = {"buffer_bytes": 100, "huge_page_bytes": count}
    return {"head": {"hosts": {"client": host, "server": host}}}


@pytest.mark.parametrize("before, after, named", [
    ({}, {"slots": 1}, "slots 64 -> 1"), ({}, {"direction": "bi"}, "direction uni -> bi"),
    ({"variables": {"huge-pages": "on"}}, {"variables": {"huge-pages": "off"}}, "huge-pages on"),
    (granted(100), granted(0), "huge-pages-granted true -> false"),
    ({}, {"flags": ["shared-core"]}, "shared-core false -> true"),
    ({"core_distance_ns": 55}, {"core_distance_ns": 195}, "core-distance 55 ns -> 195 ns")])
def test_unlike_runs_are_named_and_not_scored(compare, before, after, named):
    old, new = repeats({8: 100}, **before), repeats({8: 50}, **after)
    text = compare(old, new, "").ok().out
    assert named in text and "1 unlike" in text and "-50" not in text
    assert verdicts(compare(old, new, f"--format json --ignore {named.split()[0]}")) == ["slower"]


def test_another_library_is_named_and_scored(compare):
    old, new = (repeats({8: rate}, head={"hosts": {"client": {"libfabric": version}}})
                for rate, version in ((100, "1.17"), (50, "2.6")))
    assert "changed: client libfabric 1.17 -> 2.6" in compare(old, new, "").failed(1).out


@pytest.mark.parametrize("factor, verdict", [(1, "same"), (0.9, "slower")])
def test_only_passes_at_a_like_distance_count(compare, factor, verdict):
    # The pass during which the cores moved has the distance of one regime and a rate of neither.
    old = [(55, 500)] * 6 + [(57, 300)] + [(198, 100)] * 2
    new = [(200, 100 * factor)] * 6 + [(190, 200)] + [(54, 500 * factor)] * 2
    assert verdicts(compare(repeats({8: old}), repeats({8: new}))) == [verdict]


@pytest.mark.parametrize("before, after", [
    ({"core_distance_ns": 150}, {"core_distance_ns": 200}),
    ({"client_cpu_pct": 100}, {"client_cpu_pct": 75, "flags": ["preempted"]})])
def test_what_the_machine_could_explain_is_no_regression(compare, before, after):
    old, new = repeats({1: 100, 2: 100}, **before), repeats({1: 76, 2: 60}, **after)
    assert verdicts(compare(old, new)) == ["inconclusive", "slower"]


def test_strict_and_failed_runs(compare):
    old, failed = repeats({1: 9, 2: 9}), [{"type": "end", "status": 5, "error": "wrong byte"}]
    compare(old, repeats({1: 9}), "--strict").failed(1)
    assert "wrong byte" in compare(old, old + failed, "").failed(1).out
    compare(old + failed, old + failed).ok()


def test_the_error_rate_is_that_of_the_whole_comparison(tmp_path):
    chance = random.Random(7)

    def measured(rate):
        return read(tmp_path, [record for _ in range(6) for record in process(
            {size: rate * chance.lognormvariate(0, 0.06) for size in range(1, 41)})]).points

    def alarms(rate):
        rules = compare_score.Rules(0.05, 0.05, frozenset())
        return sum(any(row.verdict == "slower" for row in compare_score.score(
            list(compare_pairs.pair_up(measured(100), measured(rate))), rules)) for _ in range(40))

    assert alarms(100) <= 2 and alarms(90) >= 38


def test_fabtests_history(compare):
    old, new = (FABTESTS.replace("RATE", rate) for rate in ("100.000000", "50.000000"))
    assert verdicts(compare(old, new).failed(1)) == ["slower", "inconclusive"]
    ours = repeats({64: 50}, variables={"huge-pages": "on"}, provider="tcp;ofi_rxm")
    assert "huge-pages off -> on; slots 1 -> 64" in compare(old, ours, "").ok().out
    ours = repeats({64: 50}, variables={"huge-pages": "off"}, provider="tcp;ofi_rxm", slots=1)
    assert verdicts(compare(old, ours)) == ["slower", "only old"]


def test_our_own_yaml_matches_the_json_of_the_same_run(tmp_path):
    run("fi_rma_bw --local -p tcp -o writedata -S l:8,64 -W 4 -I 9 -w 1 --sweep inject=0,8 -m "
        "--output new", cwd=tmp_path, stdout=(tmp_path / "old").open("w")).ok()
    rows = run("fabmark compare old new --format json", cwd=tmp_path).ok().records[:-1]
    assert [row["change_pct"] for row in rows] == [pytest.approx(0, abs=1)] * 4


@pytest.mark.parametrize("new, options, words", [
    ("bytes iters\n", "", "holds no results"), ([{"type": "run", "format": 2}], "", "format 2"),
    (process({9: 1}), "", "no point in common"), ("", "--threshold x", "expected a percentage"),
    (process({8: 1}), "--variants a b", "has no 'a'")])
def test_refusals(compare, new, options, words):
    compare(process({8: 1}), new, options).failed(101, words)
