"""rollcast as a user installs it, away from this checkout."""

import re
import shlex
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.lab import ROOT, require_program, sets

FOLDERS = ("actors", "broker", "emulators", "learners", "shared")


def run(*command, **options):
    subprocess.run(command, check=True, **options)


def install(into, source):
    """Returns the `rollcast` command of a new environment, which has `python` beside it."""
    clone, home = into / "clone", into / "venv"
    for folder in ("rollcast", *FOLDERS):
        shutil.copytree(ROOT / folder, clone / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, clone)
    expected = {path.relative_to(clone) for path in clone.glob("*/**/*.*")}

    # The new environment borrows this one's libraries, but not its editable rollcast.
    venv.create(home)
    [packages] = home.glob("lib/*/site-packages")
    libraries = [entry for entry in sys.path if entry.endswith("site-packages")]
    (packages / "libraries.pth").write_text("\n".join(libraries))
    pip, offline = (
        [sys.executable, "-m", "pip"],
        ["--no-deps", "--no-index", "--no-build-isolation"],
    )
    if source == "wheel":
        run(*pip, "wheel", *offline, f"--wheel-dir={into}", clone)
        [wanted] = into.glob("rollcast-*.whl")
    else:
        require_program("git")
        git = ["git", "-C", clone, "-c", "user.name=test", "-c", "user.email=test@localhost"]
        for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=test"]):
            run(*git, *command)
        wanted = f"git+{clone.as_uri()}"
    run(home / "bin/python", "-m", "pip", "install", *offline, "--ignore-installed", wanted)
    shutil.rmtree(clone)

    for path in expected:
        assert (
            packages / (path if path.parts[0] == "rollcast" else Path("rollcast", path))
        ).exists()
    return home / "bin/rollcast"


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    return install(tmp_path_factory.mktemp("wheel"), "wheel")


def follow_the_tutorial(lab, rollcast):
    """Saves each program under the name in its first line, and runs each command."""
    for folder in FOLDERS:  # a user's own modules of the same names are no obstacle
        (lab.folder / f"{folder}.py").write_text("raise SystemExit(9)")
    page, output = (ROOT / "docs/tutorial/first-agent.md").read_text(), ""
    for language, block in re.findall(r"```(python|sh)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            (lab.folder / block.split()[1]).write_text(block)
            continue
        for program, *arguments in map(shlex.split, block.splitlines()):
            output += lab.spawn(rollcast.with_name(program), *arguments).ends_with(0)
    lab.run_dir = lab.folder / "runs/heater"
    assert lab.status().env_steps >= 2_000
    assert float(re.search(r"The room is at (\S+)", output)[1]) == pytest.approx(21, abs=2)
    cold, warm = map(float, re.findall(r"heat with (\S+) kW", output))
    assert cold > warm + 1


def test_the_tutorial_works_once_installed_from_git(lab):
    follow_the_tutorial(lab, install(lab.folder, "git"))


@pytest.mark.xdist_group("wheel")
def test_the_tutorial_works_once_installed_from_a_wheel(lab, from_wheel):
    follow_the_tutorial(lab, from_wheel)


@pytest.mark.xdist_group("wheel")
@pytest.mark.parametrize("placement", ["split", "whole", "in process"])
def test_the_example_algorithm_learns_cartpole_in_each_placement(lab, from_wheel, placement):
    shutil.copy(ROOT / "examples/own_algorithm.py", lab.folder)
    flags = ["--env=CartPole-v1", "--algo=own_algorithm.py:Awr", f"--run-dir={lab.run_dir}"]
    flags += ["--steps=12000", *sets({"actors.count": 1, "actors.envs": 8, "eval.interval": 0})]
    if placement == "whole":
        first = lab.spawn(from_wheel, "broker", *flags)
        first.says("Listening on")
        for role in (["learner", "both"], ["actor"]):
            lab.spawn(from_wheel, *role, f"--broker={lab.run_dir}")
    else:
        flags += ["--in-process"] if placement == "in process" else []
        first = lab.spawn(from_wheel, "train", *flags)
    first.ends_with(0)
    assert lab.status().recent_return > 80  # a random policy gets 22, and this one about 200
    assert any(row["label"] == "advantage_weight" for row in lab.table("metrics.csv"))
