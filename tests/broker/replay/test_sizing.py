"""A machine that cannot hold a run says so at the start."""

import os
import re
import shutil
import sys

import pytest

from tests.client import Client
from tests.lab import ENVS, ROOT, require, require_program

STORED = ROOT / "tests" / "fixtures" / "run-format-1"

# As on NFS with no lock manager.
WITHOUT_FLOCK = """
import errno, fcntl, os
from rollcast import cli

def flock(*_):
    raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

fcntl.flock = flock
cli.main()
"""


def test_without_flock_a_run_can_be_read_and_training_is_refused(lab):
    def run(*arguments, code):
        return lab.spawn(sys.executable, "-c", WITHOUT_FLOCK, *arguments).ends_with(code)

    refused = run("train", f"--env={ENVS}:Counter", f"--run-dir={lab.run_dir}", code=2)
    assert "No locks available" in refused
    assert not lab.run_dir.exists()

    shutil.copytree(STORED, lab.run_dir)
    (lab.run_dir / "broker.lock").touch()
    assert "finished" in run("status", lab.run_dir, code=0)


@pytest.mark.parametrize(
    ("name", "mode", "cause"), [("episodes.csv", 0o444, "write in"), ("replay", 0, "read")]
)
def test_a_file_that_is_out_of_bounds_is_named(lab, name, mode, cause):
    inside = []
    if os.geteuid() == 0:
        require_program("setpriv")
        inside = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    shutil.copytree(STORED, lab.run_dir)
    (lab.run_dir / name).chmod(mode)
    refused = lab.run("broker", f"--run-dir={lab.run_dir}", code=2, inside=inside)
    assert f"Cannot {cause} {lab.run_dir / name}" in refused
    assert len([*lab.run_dir.iterdir()]) == len([*STORED.iterdir()])


@pytest.mark.parametrize("limit", ["-v", "-d"])
def test_a_replay_beyond_a_ulimit_is_refused_and_the_advised_one_fits(lab, limit):
    require(sys.platform == "linux", "Linux, which enforces these limits")
    inside = ["sh", "-c", f'ulimit {limit} 2000000 && exec "$@"', "sh"]
    broker = lab.broker("Counter", 100, {"replay.capacity": 100_000_000}, inside=inside)
    with Client(lab.run_dir) as actor:
        refusal = actor.join().detail
    broker.kill()
    broker.wait()
    assert f"under `ulimit {limit}`" in refusal
    rows = int(re.search(r"well under ([\d,]+)", refusal)[1].replace(",", ""))

    for _ in range(2):  # the second time, it is loaded from the log
        broker = lab.broker("Counter", 100, {"replay.capacity": 0.9 * rows // 1}, inside=inside)
        with Client(lab.run_dir) as actor:
            assert actor.join().name == "actor-0"
        broker.kill()
        broker.wait()
