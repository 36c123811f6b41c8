"""A learner's device: choosing it, tuning torch for it, and getting bundles onto it."""

import contextlib
import ctypes
import logging
import os
import platform
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rollcast.shared.data.bundle import Bundle
from rollcast.shared.errors import UserError
from rollcast.shared.process import cores
from rollcast.shared.records import Array, Record

log = logging.getLogger(__name__)

_NVIDIA_DRIVER = Path("/proc/driver/nvidia")
_DRIVER_FOR_CUDA = {"12": 525, "13": 580}
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_NICENESS = 10
_MAX_THREADS = 4  # small matrices gain nothing from more


def choose_device(wanted: str) -> torch.device:
    if wanted == "mps":
        if not torch.backends.mps.is_available():
            raise UserError("--device mps: torch finds no Apple GPU here. Use --device cpu.")
        return torch.device("mps")
    if wanted != "cpu" and torch.cuda.is_available():
        index = int(wanted.partition(":")[2] or torch.cuda.current_device())
        if index >= (count := torch.cuda.device_count()):
            raise UserError(f"--device {wanted}: the last GPU here is cuda:{count - 1}.")
        return torch.device("cuda", index)
    if wanted.startswith("cuda"):
        raise UserError(
            f"--device {wanted}: torch finds no GPU here. {_cure()} Or use --device cpu."
        )
    is_hidden = "CUDA_VISIBLE_DEVICES" in os.environ  # as by a scheduler
    if wanted == "auto" and _NVIDIA_DRIVER.exists() and not is_hidden:
        log.warning("Training on the CPU, since torch cannot use this host's GPU. %s", _cure())
    return torch.device("cpu")


def _cure() -> str:
    if not torch.version.cuda:
        return "Install a CUDA build of torch."
    driver = _DRIVER_FOR_CUDA.get(torch.version.cuda.partition(".")[0])
    needed = f"NVIDIA's driver {driver} or later" if driver else "a driver for that"
    return f"This torch has CUDA {torch.version.cuda}, which needs {needed}, and /dev/nvidia-uvm."


def make_current(device: torch.device) -> None:
    """For this thread. Otherwise pinning memory would take room on the first GPU as well."""
    if device.type == "cuda":
        torch.cuda.set_device(device)


def require_precision(device: torch.device, networks: torch.nn.Module) -> None:
    """float64 scales wide observations, and scores actions that are rounded to a bin."""
    if device.type == "mps" and any(
        buffer.dtype == torch.float64 or name.endswith("half_bin")
        for name, buffer in networks.named_buffers()
    ):
        raise UserError(
            "--device mps has no float64, which rollcast needs for observations of float64 or of "
            "wide integers, and for PPO with a Box of whole or fixed actions. Use --device cpu."
        )


def tune_training_thread() -> None:
    """Call this on the thread that will train, since torch keeps these settings by thread."""
    if "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(max(1, min(_MAX_THREADS, (cores.count() - 2) // 2)))
    # Adam's moments for a dead unit decay into denormals, which are many times slower.
    torch.set_flush_denormal(True)
    if platform.libc_ver()[0] == "glibc":
        # Otherwise each activation is handed back to the kernel, and faulted in again.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 256 << 20)


def give_way() -> None:
    """To actors that have deadlines. On Linux only this thread does, so heartbeats stay prompt."""
    os.nice(max(0, _NICENESS - os.nice(0)))


@contextlib.contextmanager
def torch_tuned() -> Iterator[None]:
    """torch as a learner's process has it, whatever the caller has set."""
    threads, dtype = torch.get_num_threads(), torch.get_default_dtype()
    with denormals_flushed():  # which the tuning turns on, and only the learner is to have
        tune_training_thread()
    torch.set_default_dtype(torch.float32)
    try:
        with torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)
        torch.set_default_dtype(dtype)


@contextlib.contextmanager
def denormals_flushed() -> Iterator[None]:
    was_flushing = sys.float_info.min / 2 == 0  # torch has no way to ask
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)


def pinned(array: Array) -> Array:
    """A copy in page-locked memory, from which an upload does not hold up the host."""
    room = torch.empty(array.nbytes, dtype=torch.uint8, pin_memory=True).numpy()
    copy = room.view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def staged(bundle: Bundle, stage: Callable[[Array], Array] = pinned) -> Bundle:
    """Makes a bundle ready for a GPU, while the one before it is being learnt."""

    def through(value: Any) -> Any:
        if isinstance(value, Record):
            return value.model_copy(update=through(dict(value)))
        if isinstance(value, dict):
            return {name: through(each) for name, each in value.items()}
        return stage(value) if isinstance(value, np.ndarray) else value

    ready: Bundle = through(bundle)
    return ready
