"""Chooses a learner's device, and tunes the process for many small updates."""

import ctypes
import os
import platform

import torch

from rollcast.shared.errors import UserError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_MAX_THREADS = 4  # small matrices gain nothing from more


def choose_device(wanted: str) -> torch.device:
    if wanted == "cpu" or (wanted == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise UserError(
            "--device cuda: torch finds no GPU here. "
            "Use --device cpu, or install a CUDA build of torch and its driver."
        )
    return torch.device("cuda", torch.cuda.current_device())


def tune_training_thread() -> None:
    """Call this on the thread that will train, since torch keeps these settings by thread."""
    if "OMP_NUM_THREADS" not in os.environ:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 2
        torch.set_num_threads(max(1, min(_MAX_THREADS, (cores - 2) // 2)))
    # Adam's moments for a dead unit decay into denormals, which are many times slower.
    torch.set_flush_denormal(True)
    if platform.libc_ver()[0] == "glibc":
        # Otherwise each activation is handed back to the kernel, and faulted in again.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 256 << 20)
