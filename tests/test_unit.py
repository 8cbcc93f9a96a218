"""Runs the C unit tests, and checks the layering of the library."""

import re
import subprocess

import pytest
from support import BUILD, ROOT

LAYERS = ["base", "config", "control", "memory", "fabric", "session", "report", "harness",
          "cluster", "conform"]


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("tests/unit/test_*.c")))
def test_unit(name):
    done = subprocess.run([BUILD / "tests" / name], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_layer_includes_only_those_below_it():
    for path in ROOT.glob("common/*/*.[ch]"):
        text, level = path.read_text(), LAYERS.index(path.parent.name)
        assert set(re.findall(r'#include "(\w+)/', text)) <= set(LAYERS[:level + 1]), path
        assert level >= LAYERS.index("fabric") or "<rdma/" not in text, path
