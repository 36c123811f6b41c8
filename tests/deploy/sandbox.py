"""Runs a command with the paths and variables that a container or a unit would give it."""

import json
import sys
from pathlib import Path

from tests.lab import ROOT, require_program

PATH = f"{Path(sys.executable).parent}:/usr/bin:/bin"
_SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/sys", "/etc/ld.so.cache", "/etc/alternatives")

# A user's own project, and a run of it that takes seconds.
ENV_FILE = ROOT / "tests" / "envs.py"
CONFIG = """
steps = 400
env = {id = "env.py:Counter", kwargs = {seconds = 0.002}}
algo = {hidden = [32], batch_size = 32, warmup_steps = 100}
replay.capacity = 10_000
eval.interval = 100
"""


def write_project(folder):
    folder.mkdir(exist_ok=True)
    (folder / "config.toml").write_text(CONFIG)
    (folder / "env.py").write_text(ENV_FILE.read_text())


def sandboxed(lab, name, *, mounts, variables, cwd):
    """The start of the command. `mounts` holds (source, target, whether it is writable).

    All else is read-only, except a /tmp that is the same for each `name`. The user is not root.
    """
    require_program("bwrap")
    scratch = lab.folder / "tmp" / name
    scratch.mkdir(parents=True, exist_ok=True)
    words = ["bwrap", "--unshare-user", "--uid", "10001", "--unshare-uts", "--hostname", name]
    words += ["--dev", "/dev", "--proc", "/proc", "--bind", scratch, "/tmp"]
    for path in (*_SYSTEM, sys.base_prefix, sys.prefix, ROOT):
        words += ["--ro-bind-try", path, path]
    for source, target, is_writable in mounts:
        words += ["--bind" if is_writable else "--ro-bind", source, target]
    words += ["--dir", cwd, "--remount-ro", "/", "--chdir", cwd, "--clearenv"]
    for key, value in ({"ROLLCAST_LAB": lab.folder} | variables).items():
        words += ["--setenv", key, value]
    return words


def fetched(lab, network, url):
    """JSON, from inside a test's own network."""
    program = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode())"
    return json.loads(lab.spawn(*network, sys.executable, "-c", program, url).ends_with(0))
