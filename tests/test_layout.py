"""The shape of the source, and what importing it does."""

import subprocess
import sys
import tomllib
from collections import Counter

import pytest

from tests.lab import ROOT

FOLDERS = ("actors", "broker", "emulators", "learners", "shared", "rollcast")
MODULES = [path.relative_to(ROOT) for top in FOLDERS for path in (ROOT / top).rglob("*.py")]


def printed_by(program, folder):
    """In a new interpreter, where a warning is an error."""
    command = [sys.executable, "-W", "error::UserWarning", "-c", program]
    return subprocess.check_output(command, cwd=folder, text=True).split()


def test_no_folder_has_more_than_14_loose_modules():
    counts = Counter(str(path.parent) for path in MODULES if path.name != "__init__.py")
    assert {folder: count for folder, count in counts.items() if count > 14} == {}


def test_pyproject_lists_every_package():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    folders = {".".join(path.parent.parts) for path in MODULES}
    packages = {name if name.startswith("rollcast") else f"rollcast.{name}" for name in folders}
    assert set(project["tool"]["setuptools"]["packages"]) == packages


@pytest.mark.parametrize(
    "imports", ["rollcast, gymnasium, pettingzoo", "pettingzoo, gymnasium, rollcast"]
)
def test_importing_rollcast_registers_its_ids_and_adds_no_finder(tmp_path, imports):
    program = f"""
import importlib, sys
finders = list(sys.meta_path)
import {imports}
assert sys.meta_path == finders
assert "torch" not in sys.modules
importlib.reload(rollcast)
gymnasium.make("rollcast/PointMass-v0").reset()
ids = [*gymnasium.registry, *pettingzoo.parallel_registry]
print(*(name for name in ids if "rollcast" in name))
"""
    games = [
        "HillClimb",
        "PointMass",
        "Golf",
        "CartPoleNoVel",
        "PendulumNoVel",
        "tanks",
        "hide-and-seek",
    ]
    assert printed_by(program, tmp_path) == [f"rollcast/{game}-v0" for game in games]


def test_rollcast_imports_without_pettingzoo(tmp_path):
    program = """
import sys
sys.modules["pettingzoo"] = None
import gymnasium, rollcast
print(gymnasium.spec("rollcast/PointMass-v0").max_episode_steps)
"""
    assert printed_by(program, tmp_path) == ["200"]


def test_load_policy_imports_nothing_of_the_broker(tmp_path):
    program = f"""
import shutil, sys, rollcast
rollcast.load_policy(shutil.copytree({str(ROOT / "tests/fixtures/run-format-3")!r}, "run"))
print(*sys.modules)
"""
    modules = printed_by(program, tmp_path)
    assert "rollcast.trained_policy" in modules
    assert [name for name in modules if name.startswith("rollcast.broker")] == []
