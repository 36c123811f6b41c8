"""Whether learners on this machine will have a GPU, for a process that does not import torch."""

import shutil
import subprocess
import sys


def has_gpu(device: str) -> bool:
    if device != "auto":
        return device == "cuda"
    if not any(map(shutil.which, ("nvidia-smi", "rocm-smi"))):  # which spares most the import
        return False
    question = "import sys, torch; sys.exit(not torch.cuda.is_available())"
    return subprocess.run([sys.executable, "-P", "-c", question], check=False).returncode == 0
