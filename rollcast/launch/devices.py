"""What `--device` names, for a process that does not import torch."""

import re
import shutil
import subprocess
import sys

from rollcast.shared.errors import UserError

_DEVICE = re.compile(r"auto|cpu|mps|cuda(:(0|[1-9][0-9]?))?")


def devices_in(text: str) -> list[str]:
    """As in `cuda:0,cuda:1`."""
    devices = str(text).lower().replace(",", " ").split()
    if not devices or not all(map(_DEVICE.fullmatch, devices)):
        raise UserError(
            "--device is auto, cpu, cuda, cuda:N or mps, or a list such as cuda:0,cuda:1. "
            f"It cannot be {str(text)[:80]!r}."
        )
    return devices


def one_device(text: str, user: str) -> str:
    """`user` names what will train on it."""
    first, *others = devices_in(text)
    if others:
        raise UserError(f"--device: {user} trains on one device, not on {1 + len(others)}.")
    return first


def has_gpu(text: str) -> bool:
    """Whether every learner will have one, so that a new run's networks can be sized for it."""
    devices = devices_in(text)
    if not all(each.startswith("cuda") or each == "auto" for each in devices):
        return False
    if "auto" not in devices:
        return True
    if not any(map(shutil.which, ("nvidia-smi", "rocm-smi"))):  # which spares most the import
        return False
    question = "import sys, torch; sys.exit(not torch.cuda.is_available())"
    return subprocess.run([sys.executable, "-P", "-c", question], check=False).returncode == 0
