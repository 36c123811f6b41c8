"""rollcast as a user installs it, away from this checkout."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.lab import ROOT, SMALL, require_program, sets

FOLDERS = ("actors", "broker", "emulators", "learners", "shared")


def run(*command, **options):
    subprocess.run(command, check=True, **options)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_train_works_once_installed(lab, source):
    require_program("git")
    clone, home = lab.folder / "clone", lab.folder / "venv"
    for folder in ("rollcast", *FOLDERS):
        shutil.copytree(ROOT / folder, clone / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, clone)
    expected = {path.relative_to(clone) for path in clone.glob("*/**/*.*")}

    # The new environment borrows this one's libraries, but not its editable rollcast.
    venv.create(home)
    [packages] = home.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    pip, offline = (
        [sys.executable, "-m", "pip"],
        ["--no-deps", "--no-index", "--no-build-isolation"],
    )
    if source == "wheel":
        run(*pip, "wheel", *offline, f"--wheel-dir={lab.folder}", clone)
        [wanted] = lab.folder.glob("rollcast-*.whl")
    else:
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
    for folder in FOLDERS:  # a user's own modules of the same names are no obstacle
        (lab.folder / f"{folder}.py").write_text("raise SystemExit(9)")
    command = [home / "bin/rollcast", "train", "pendulum", "--steps=150", *sets(SMALL)]
    assert "The run has finished" in lab.spawn(*command).ends_with(0)
