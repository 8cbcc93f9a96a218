"""make install and make uninstall, and what is installed."""

import os
import re
import subprocess

from support import BUILD, ROOT, run


def make(target, top, *variables):
    """Builds nothing, as other tests are running the programs."""
    return subprocess.run(["make", "-C", ROOT, "-o", "all", "-o", "man", target, f"BUILD={BUILD}",
                           f"DESTDIR={top}", "PREFIX=/opt/fab mark", *variables],
                          capture_output=True, text=True, env={**os.environ, "MAKEFLAGS": ""})


def files(top):
    return sorted(str(path) for path in top.rglob("*") if path.is_symlink() or path.is_file())


def complete(prefix, line):
    script = '''source "$1/share/bash-completion/completions/$2"; shift
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        $(complete -p "$1" | grep -o '_[a-z]*' | head -n 1) "$1" "${@: -1}" "${@: -2:1}"
        echo "${COMPREPLY[@]}"'''
    return subprocess.check_output(
        ["bash", "-c", script, "bash", prefix, *line.split(" ")], text=True,
        env={**os.environ, "PATH": f"{prefix}/bin:{os.environ['PATH']}"}).split()


def test_beside_fabtests_and_away_again(tmp_path):
    prefix = tmp_path / "opt/fab mark"
    theirs = prefix / "bin/fi_rma_bw"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("fabtests")
    assert "PROGRAM_PREFIX" in make("install", tmp_path).stderr
    assert make("uninstall", tmp_path).returncode == 0 and files(tmp_path) == [str(theirs)]

    assert make("install", tmp_path, "PROGRAM_PREFIX=fm_").returncode == 0
    for command in set((prefix / "bin").iterdir()) - {theirs}:
        page = (prefix / f"share/man/man1/{command.name}.1").read_text()
        assert re.search(r"^\.so |^\.SH NAME\n\S+ \\- [A-Z]", page, re.M), command
    assert run(f"'{prefix}/bin/fm_fi_rma_bw' --local -S 8 -I 1 --format json").result["size"] == 8
    assert "Pass" in run(f"'{prefix}/bin/fm_runfabtests.sh' -t regression shm").ok().out
    assert complete(prefix, "fm_fi_rma_bw --sw") == ["--sweep"]
    assert complete(prefix, "fm_fi_rma_bw -o w") == ["write", "writedata"]
    assert complete(prefix, "fm_fi_dom_test --case sev") == ["several"]
    assert complete(prefix, "fabmark co") == ["conform", "compare"]
    assert "--junit" in complete(prefix, "fabmark conform --j")

    assert make("uninstall", tmp_path, "PROGRAM_PREFIX=fm_").returncode == 0
    assert files(tmp_path) == [str(theirs)] and theirs.read_text() == "fabtests"


def test_the_package_has_the_programs_version():
    version = run("fi_rma_bw --version").out.split()[-1]
    assert (ROOT / "debian/changelog").read_text().startswith(f"fabmark ({version})")
    assert f"## {version}" in (ROOT / "CHANGELOG.md").read_text()
