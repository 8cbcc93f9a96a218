"""fabmark report."""

import ipaddress
import json
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from report_support import END, Page, conformance, host, job, latency, plan, rate, saved, start
from support import BUILD, PATIENCE, Process, new_port, run

sys.path.insert(0, str(BUILD / "bin/fabmark"))

from fabmark.report import anonymity, words  # noqa: E402

MARKUP = '_<script>alert(1)</script> $x^$ & "q"'


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """Two variants with three repeats, a single two-way run, a job, and three bad ends."""
    folder, records = tmp_path_factory.mktemp("report"), []
    for scale in (0.9, 1.0, 1.1):
        for variant, peak in (("fast", 10000), (MARKUP, 2500)):
            records += [
                start(plan=plan(variant), environment={"FI_TCP_NODELAY": "1"}),
                rate(8, 40 * scale), rate(1024, peak / 4 * scale), rate(4096, peak * 0.75 * scale),
                rate(1 << 20, peak * scale, flags=["preempted", "novel"] * (scale > 1)), END,
                start("fi_rdm_pingpong", plan=plan(variant, "pings")),
                latency(0, 2 * scale, 5 * scale ** 4), latency(64, 3, 7), END]
    records += [start(plan=plan("=both")), rate(4096, 700, direction="bi", total_mb_per_s=1400,
                                                verified=True), END, *job(4, (2, 1)),
                END | {"status": 110, "error": f"no answer {MARKUP}", "plan": plan("fast", "gpu")},
                END | {"status": 61, "error": "no atomics", "plan": plan("fast", "atomics")},
                start(plan=plan("fast", "last"))]
    with open(saved(folder / "results.jsonl", *records), "a") as file:
        file.write('{"type":"result","si')
    checks = saved(folder / "checks.json", conformance(f"olen was 0 {MARKUP}"))
    return Page(f"{folder} --conformance {checks} --title {shlex.quote(MARKUP)}")


def test_the_summary_has_the_figures_of_the_records(page):
    text = page.text("summary")
    # The interval of 0.9, 1 and 1.1 is 4.303 * 0.1 / sqrt(3).
    assert "fast 10.0 GB/s ±25% * 80.0 Gbit/s, 80% of 100 Gbit/s at 1 MiB" in text
    assert "2.00 µs ±25% median 1.80, p99 5.00 µs at 0 B" in text
    assert "5.00 M/s ±25% million transfers/s at 8 B" in text
    assert "≈ 2.0 KiB" in text
    assert "700 MB/s ±1.5%† 5.60 Gbit/s per direction, 5.6% of 100 Gbit/s" in text


def test_nothing_that_went_wrong_is_hidden(page):
    summary, failures = page.text("summary"), page.text("failures")
    assert "14 of 17 completed; 1 failed ; 1 cut short ; 1 not supported" in summary
    assert "2 of 14 points flagged: preempted, novel" in summary
    assert "At 1 point, every byte of every transfer was checked" in summary
    assert f"Failed: gpu, fast · 1 run · status 110 no answer {MARKUP}" in failures
    assert "Not supported: atomics" in failures and "Cut short: last" in failures
    assert "truncated" in failures and "truncated" in page.outcome.err
    assert "preempted 2 of 38 A side waited" in page.text("flags")
    assert "novel (1) , preempted (1)" in page.text("data")


def test_the_system_conformance_and_slowest_pair_are_named(page):
    for fact in ("alder birch", "Xeon 6430", "NUMA nodes 2 2", "mlx5_core", "22.39.10.2", "9000",
                 "pinned to 3", "FI_TCP_NODELAY=1"):
        assert fact in page.text("system")
    assert "7 cases passed, 1 failed" in page.text("summary")
    assert f"fi_truncation truncates olen was 0 {MARKUP} fi_cq(3)" in page.text("conformance")
    assert "4 ranks tcp at 64 KiB 11,100 ±1.5%† 2 → 1 rack2 → rack1 100 10%" in page.text("summary")
    assert "Slowest: 2 → 1, 10% of median" in page.text("results")
    assert "Of median 2 → 1 rack2 → rack1 100 10%" in page.text("results")


def test_the_csv_has_every_result_and_text_stays_text(page):
    assert len(page.rows("results.csv")) == 38
    points = {(row["variant"], row["size"]): row for row in page.rows("points.csv")}
    peak = points["fast", "1048576"]
    assert (float(peak["mb_per_s"]), peak["processes"], peak["interval"]) == (10000, "3", "between")
    assert float(peak["mb_per_s_ci95_pct"]) == pytest.approx(24.84, abs=0.01)
    assert points["'=both", "4096"]["interval"] == "within"
    assert "<script" not in page.html
    assert "_<script>alert(1)</script> $x^$" in page.text("results").split("Variant")[0]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_a_browser_lays_the_page_out(page, tmp_path):
    (tmp_path / "page.html").write_text(page.html)
    (tmp_path / "probe.html").write_text("""<body><script>function probe(frame) {
        const page = frame.contentDocument, all = what => [...page.querySelectorAll(what)];
        document.body.append(JSON.stringify({
            title: escape(page.title), scripts: page.scripts.length,
            loads: frame.contentWindow.performance.getEntriesByType("resource").length,
            spill: all("html, .wide").filter(box => box.scrollWidth > box.clientWidth).length,
            charts: all("figure > svg").filter(svg => svg.getBBox().height > 50).length,
            broken: all("a[href^='#']").filter(link => !page.querySelector(link.hash)).length}))
        }</script><iframe src="page.html" width="900" onload="probe(this)"></iframe>""")
    shown = subprocess.run(
        ["chromium", "--headless", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-sync",
         *["--no-sandbox"] * (os.geteuid() == 0), f"--user-data-dir={tmp_path}/profile",
         "--allow-file-access-from-files", "--dump-dom", (tmp_path / "probe.html").as_uri()],
        env={"PATH": os.environ["PATH"], "HOME": str(tmp_path)}, capture_output=True, text=True,
        timeout=PATIENCE, check=True).stdout
    assert json.loads(re.search(r'\{"title.*?\}', shown)[0]) == {
        "title": re.sub(r"[^\w/]", lambda match: f"%{ord(match[0]):02X}", MARKUP), "scripts": 0,
        "loads": 0, "spill": 0, "charts": 6, "broken": 0}


def test_unlike_set_ups_are_never_averaged(tmp_path):
    def swept(size, window, mb_per_s):
        return rate(size, mb_per_s, window=window, varied=["window"], settings={"window": window})

    older = {side: host(side, libfabric="1.17") for side in ("client", "server")}
    one = saved(tmp_path / "a.jsonl", start(), swept(8, 1, 10), swept(8, 4, 20), swept(64, 1, 30),
                END, start(), rate(8, 50, provider="shm"), END,
                start(hosts=older), rate(8, 60, provider="shm"), END)
    # Here the window follows the size, as under rules.
    other = saved(tmp_path / "b.jsonl", start(), swept(8, 1, 70), swept(64, 4, 80), END)
    rows = Page(f"{one} tuned={other}").rows("points.csv")
    assert [(re.sub("(client|server) name=[a-z]+, ", "", row["variant"]), float(row["mb_per_s"]))
            for row in rows] == [
        ("tcp, window=1", 10), ("tcp, window=1", 30), ("tcp, window=4", 20),
        ("shm, libfabric=2.6", 50), ("shm, libfabric=1.17", 60), ("tuned", 70), ("tuned", 80)]


def test_a_collective_is_reported_by_its_time(tmp_path):
    barrier = rate(1, 0.025, op="barrier", pattern="barrier", ranks=3, pairs=[], slowest=None)
    page = Page(saved(tmp_path / "job.jsonl", start("fi_multinode_coll"),
                      barrier | {"size": 0, "mb_per_s": 0}, END))
    assert "Barrier time, 3 ranks" in page.text("results")
    assert "tcp 0 B 40.0" in page.text("results")


def test_an_anonymous_report_of_two_hosts_names_neither(two_hosts, tmp_path):
    def side(at, name, arguments):
        named = ["unshare", "--uts", "sh", "-c", f'hostname {name} && exec "$@"', "sh"]
        return Process(f"fi_rdm_pingpong -p tcp -S l:8,4k -I 20 -w 1 {arguments}",
                       {"FI_X_SERVER": "gatekeeper:80"}, [*two_hosts[at].prefix, *named])

    port, real = new_port(), tmp_path / "walnut.jsonl"
    server = side(0, "Walnut.lab.zz", f"-s 10.9.0.1 -B {port}")
    side(1, "hazel", f"-P {port} 10.9.0.1 --output {real}").finish().ok()
    server.finish().ok()
    failed = saved(
        tmp_path / "failed.jsonl", *job(3, (0, 1)),
        END | {"status": 110, "error": "larch-ib at [fd09:1::2]:47592 and 0c:42:a1:5e:00:1f left",
               "plan": plan("WALNUT", client="fi_rma_bw larch-ib -o read",
                            server="ssh -J bastion carol@spruce 'FI_A=1 fi_rma_bw -smaple'")},
        END | {"status": 61, "error": "cannot resolve 'poplar': see dns.corp.example.com"})
    checks = saved(tmp_path / "checks.json", conformance("rowan said 192.168.7.7", "dave@rowan"))
    secrets = ["walnut", "lab.zz", "hazel", "10.9.0.", "gatekeeper", "rack2", "larch", "fd09:",
               "0c:42", "bastion", "carol", "spruce", "maple", "poplar", "example.com", "rowan",
               "dave", "192.168"]

    def leaks(options):
        page = Page(f"{real} {failed} --conformance {checks} --title 'On hazel' {options}")
        text = re.sub('base64,[^"]*', "", page.html) + page.file("results.csv") + page.file(
            "points.csv") + "".join(path.read_text() for path in tmp_path.glob("*.out"))
        return page, [secret for secret in secrets if secret in text.lower()]

    assert leaks("")[1] == secrets
    page, found = leaks(f"--anonymous --csv {tmp_path}/csv.out")
    assert not found
    assert "Host host-1" in page.text("system") and "22.39.10.2" in page.text("system")
    assert re.search(r"client fi_rma_bw host-\d+ -o read", page.text("failures"))
    measured = [record for record in map(json.loads, real.read_text().splitlines())
                if record["type"] == "result"]
    assert [float(row["p99_usec"]) for row in page.rows("results.csv")[:2]] == [
        result["p99_usec"] for result in measured]


def test_any_address_is_masked_and_its_look_alikes_stay():
    mask, chance = anonymity.Mask([], []), random.Random(1)
    for _ in range(1000):
        holes = sum(0xffff << 16 * at for at in range(7) if chance.random() < 0.5) | 0xffff << 112
        address = chance.choice([ipaddress.IPv4Address(chance.getrandbits(32)),
                                 ipaddress.IPv6Address(chance.getrandbits(128) & holes)])
        form = chance.choice(["{}", "to {}: no", "[{}]:80", "{}/64", "at {}.", "addr:{}", "X={},"])
        text = form.format(chance.choice([str(address), address.exploded.upper()]))
        assert re.fullmatch(form.format("address-N").replace("[", r"\[").replace("N", r"\d+")
                            .replace(":", ":?"), mask.text(text)), text
    for text in ("2026-03-01T10:20:30Z", "at 10:20:30", "0000:3b:00.0", "libfabric.so.1", "r:8,2"):
        assert mask.text(text) == text


def test_figures_keep_three_digits_and_sizes_stay_apart():
    chance = random.Random(2)
    for value in (10 ** chance.uniform(-6, 9) for _ in range(1000)):
        assert float(words.figure(value).replace(",", "")) == pytest.approx(value, rel=0.005)
    sizes = {*range(5000), *((1 << power) + step for power in range(40) for step in (-1, 0, 1))}
    assert len(set(map(words.size, sizes))) == len(sizes)


def test_a_large_input_is_cut_on_the_page_and_whole_in_the_csv(tmp_path):
    page = Page(saved(tmp_path / "many.jsonl", start(),
                      *(rate(size, size / 7) for size in range(1, 5001)), END))
    assert "These tables show 3,000 of 5,000 points" in page.text("data")
    assert len(page.rows("points.csv")) == len(page.rows("results.csv")) == 5000
    assert len(page.html) < 1_500_000


def test_figures_of_fabtests_output_are_saved_as_files(tmp_path):
    (tmp_path / "old.yaml").write_text("---\nfi_msg_pingpong -p tcp -m :\n" + "".join(
        f"- {{ xfer_size: {size}, iterations: 10, total: 1, time: 0.1, MB/sec: {size / 5}, "
        "usec/xfer: 5.0, Mxfers/sec: 0.2 }\n" for size in (64, 4096)))
    page = Page(f"{tmp_path}/old.yaml --figures {tmp_path}/new/figures")
    assert "the data was not checked" in page.text("summary")
    assert "5.00 µs p99 not recorded" in page.text("summary")
    folder = tmp_path / "new/figures"
    assert sorted(path.stem for path in folder.glob("*.png")) == ["01-message-latency", "overview"]
    assert (folder / "overview.png").read_bytes().startswith(b"\x89PNG")
    assert ElementTree.parse(folder / "overview.svg").getroot().tag.endswith("svg")


@pytest.mark.parametrize("arguments, status, message", [
    ("{good}", 101, "--output"),
    ("{good} -o {good}", 101, "also uses that file"),
    ("{good}.absent -o {page}", 101, "No such file"),
    ("{good} -o {page} --conformance {good}", 101, "fabmark conform --json")])
def test_a_refusal_leaves_the_files_alone(tmp_path, arguments, status, message):
    good = saved(tmp_path / "good.jsonl", start(), rate(8, 1), END)
    before = good.read_text()
    run("fabmark report " + arguments.format(good=good, page=tmp_path / "page.html")).failed(
        status, message)
    assert list(tmp_path.iterdir()) == [good] and good.read_text() == before


def test_without_the_modules_only_the_report_is_refused(tmp_path):
    bare = [sys.executable, "-S"]  # leaves out the directories of installed modules
    good = saved(tmp_path / "good.jsonl", start(), rate(8, 1), END)
    run(f"fabmark report {good} -o -", prefix=bare).failed(104, "python3-matplotlib")
    assert "--anonymous" in run("fabmark report --help", prefix=bare).ok().out
    assert "fi_rma_bw" in run("fabmark conform --list", prefix=bare).ok().out
