"""Says what a host lacks for ReDroid. It only reads files, so it needs no root."""

import contextlib
import gzip
import os
import platform
import re
import shutil
from pathlib import Path

from rollcast.emulators.android.tools.checks import CheckResult

_GB_EACH = 3
_CORES_EACH = 1.2
_GB_BESIDES = 4  # for the system and the run itself
_CORES_BESIDES = 2

_LOAD_BINDER = '`sudo modprobe binder_linux devices="binder,hwbinder,vndbinder"`'
_WITHOUT_REDROID = "use Android Studio's emulator, as docs/guides/android/redroid.md shows"
_COMPOSE_FOLDERS = ("usr/lib", "usr/libexec", "usr/local/lib", "usr/local/libexec")


def check_host(devices: int, root: Path = Path("/")) -> list[CheckResult]:
    """For that many devices, on the host whose files are under `root`."""
    if _read(root / "proc/sys/kernel/ostype") != "Linux":
        fix = f"ReDroid needs Linux. Run it on another host, or {_WITHOUT_REDROID}."
        return [CheckResult("problem", "system", fix)]
    kernel = _Kernel(root)
    return [
        CheckResult("ok", "system", f"Linux {kernel.release}."),
        _processor(root),
        _page_size(root),
        _binder(root, kernel),
        _shared_memory(root, kernel),
        _video_buffers(root, kernel),
        _ipv6(root),
        _memory_pressure(root),
        _selinux(root),
        _docker(),
        _compose(root),
        _memory(root, devices),
        _cores(root, devices),
    ]


def _read(path: Path) -> str:
    """Empty if the file is missing, or closed to this user."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


class _Kernel:
    """How the running kernel was built, as far as the host tells."""

    def __init__(self, root: Path) -> None:
        self.release = _read(root / "proc/sys/kernel/osrelease")
        modules = root / "lib/modules" / self.release
        self._modules = _read(modules / "modules.dep")
        self._config = _read(root / f"boot/config-{self.release}") or _read(modules / "config")
        with contextlib.suppress(OSError, EOFError):
            self._config = gzip.decompress((root / "proc/config.gz").read_bytes()).decode()

    def has(self, option: str) -> bool:
        """Whether built in or as a module."""
        return bool(re.search(rf"^CONFIG_{option}=[ym]$", self._config, re.M))

    def lacks(self, option: str) -> bool:
        """Not the opposite of `has`: with no config to read, neither holds."""
        return bool(self._config) and not self.has(option)

    def can_load(self, module: str) -> bool:
        return f"/{module}.ko" in self._modules


def _processor(root: Path) -> CheckResult:
    # That file came with Linux 6.1.
    machine = _read(root / "proc/sys/kernel/arch") or platform.machine()
    if machine == "aarch64":
        return CheckResult("ok", "processor", "aarch64, which runs 64-bit ARM games as they are.")
    if machine == "x86_64":
        detail = "x86_64. A game with no build for it needs an image that translates ARM code."
        return CheckResult("ok", "processor", detail)
    fix = f"ReDroid has no image for {machine}. Use a 64-bit x86 or ARM system."
    return CheckResult("problem", "processor", fix)


def _page_size(root: Path) -> CheckResult:
    found = re.search(r"^KernelPageSize:\s+(\d+) kB", _read(root / "proc/self/smaps"), re.M)
    if not found:
        return CheckResult("warning", "page size", "Unknown. `getconf PAGESIZE` must print 4096.")
    if found[1] != "4":
        fix = f"{found[1]} kB, but ReDroid needs 4 kB. Boot a kernel with 4 kB pages."
        return CheckResult("problem", "page size", fix)
    return CheckResult("ok", "page size", "4 kB.")


def _binder(root: Path, kernel: _Kernel) -> CheckResult:
    """Containers cannot share binder's nodes, so each makes its own through binderfs."""
    if "binder" in _read(root / "proc/filesystems").split():
        return CheckResult("ok", "binder", "The kernel has binderfs.")

    is_loaded = "binder" in _read(root / "proc/misc") or (root / "sys/module/binder_linux").exists()
    is_installed = kernel.can_load("binder_linux")
    is_built = kernel.has("ANDROID_BINDER_IPC")
    if is_loaded or (is_built and kernel.lacks("ANDROID_BINDERFS")):
        fix = (
            "This kernel's binder has no binderfs. Boot one with CONFIG_ANDROID_BINDERFS, or give"
            " each device binder nodes of its own, as docs/guides/android/redroid.md shows."
        )
    elif is_installed:
        fix = f"It is installed, but not loaded. Run {_LOAD_BINDER} after each boot."
    elif is_built:
        fix = (
            f"Its module is not installed. On Ubuntu it is in linux-modules-extra-{kernel.release}."
            f" Install it, and run {_LOAD_BINDER}."
        )
    else:
        fix = (
            "This kernel has none. Boot one with CONFIG_ANDROID_BINDER_IPC and"
            f" CONFIG_ANDROID_BINDERFS, or {_WITHOUT_REDROID}."
        )
    return CheckResult("problem", "binder", fix)


def _shared_memory(root: Path, kernel: _Kernel) -> CheckResult:
    # Before 4.18, memfd had no option of its own and came with tmpfs.
    version = [int(number) for number in re.findall(r"\d+", kernel.release)[:2]]
    if not kernel.lacks("MEMFD_CREATE" if version >= [4, 18] else "TMPFS"):
        return CheckResult(
            "ok", "shared memory", "memfd, which the compose overlay has ReDroid use."
        )
    if "ashmem" in _read(root / "proc/misc").split():
        return CheckResult("ok", "shared memory", "ashmem.")
    fix = (
        "Run `sudo modprobe ashmem_linux`."
        if kernel.can_load("ashmem_linux")
        else "Boot a kernel with CONFIG_MEMFD_CREATE."
    )
    return CheckResult("problem", "shared memory", f"There is neither memfd nor ashmem. {fix}")


def _video_buffers(root: Path, kernel: _Kernel) -> CheckResult:
    for node in ("dev/dma_heap/system", "dev/ion"):
        # Unlike Path's, this does not raise for a folder that is closed to this user.
        if os.path.exists(root / node):  # noqa: PTH110
            return CheckResult("ok", "video buffers", f"/{node}.")
    fix = (
        "Run `sudo modprobe system_heap`."
        if kernel.can_load("system_heap")
        else "Boot a kernel with CONFIG_DMABUF_HEAPS_SYSTEM."
    )
    lack = "With no DMA-BUF heap or ION, Android's codecs may fail, and scrcpy with them."
    return CheckResult("warning", "video buffers", f"{lack} {fix}")


def _ipv6(root: Path) -> CheckResult:
    if (root / "proc/net/if_inet6").exists():
        return CheckResult("ok", "IPv6", "The kernel has it.")
    fix = (
        "Android needs it in the kernel, though not on the network. Take ipv6.disable=1 off the"
        " kernel's command line, or run `sudo modprobe ipv6`."
    )
    return CheckResult("problem", "IPv6", fix)


def _memory_pressure(root: Path) -> CheckResult:
    if _read(root / "proc/pressure/memory") or (root / "sys/fs/cgroup/memory").exists():
        return CheckResult("ok", "memory pressure", "The kernel reports it.")
    fix = (
        "The kernel does not report it, so Android's low-memory killer may exit and stall the"
        " boot. Boot a kernel with CONFIG_PSI, and with psi=1 on its command line."
    )
    return CheckResult("warning", "memory pressure", fix)


def _selinux(root: Path) -> CheckResult:
    if _read(root / "sys/fs/selinux/enforce") == "1":
        fix = "It is enforcing, which ReDroid does not support. Run `sudo setenforce 0`."
        return CheckResult("problem", "SELinux", fix)
    return CheckResult("ok", "SELinux", "Not enforcing.")


def _docker() -> CheckResult:
    if program := shutil.which("docker"):
        return CheckResult("ok", "docker", f"{program}.")
    return CheckResult("problem", "docker", "It is not on PATH. Install Docker Engine.")


def _compose(root: Path) -> CheckResult:
    folders = [root / folder / "docker" for folder in _COMPOSE_FOLDERS]
    folders.append(Path(os.environ.get("DOCKER_CONFIG", "~/.docker")).expanduser())
    plugins = os.pathsep.join(str(folder / "cli-plugins") for folder in folders)
    if program := shutil.which("docker-compose", path=plugins):
        return CheckResult("ok", "compose", f"{program}.")
    fix = "Install Docker's compose plugin"
    if program := shutil.which("docker-compose"):
        detail = f"There is only {program}. {fix} if that is version 1, which is too old."
        return CheckResult("warning", "compose", detail)
    return CheckResult("problem", "compose", f"It was not found. {fix}.")


def _memory(root: Path, devices: int) -> CheckResult:
    # Not what is free, since the devices may be running already.
    found = re.search(r"^MemTotal:\s+(\d+) kB", _read(root / "proc/meminfo"), re.M)
    total, needed = int(found[1]) * 1024 / 1e9 if found else 0, devices * _GB_EACH
    detail = f"{total:.1f} GB. The devices take about {needed}, and the rest about {_GB_BESIDES}."
    if total >= needed + _GB_BESIDES:
        return CheckResult("ok", "memory", detail)
    fix = f"Add memory, or {_fewer((total - _GB_BESIDES) / _GB_EACH)}."
    return CheckResult("problem" if total < needed else "warning", "memory", f"{detail} {fix}")


def _cores(root: Path, devices: int) -> CheckResult:
    total = len(re.findall(r"^processor\s*:", _read(root / "proc/cpuinfo"), re.M))
    needed = devices * _CORES_EACH
    detail = f"{total}. The devices take about {needed:g}, and the rest about {_CORES_BESIDES}."
    if total >= needed + _CORES_BESIDES:
        return CheckResult("ok", "cores", detail)
    fix = f"Steps will be late. Add cores, or {_fewer((total - _CORES_BESIDES) / _CORES_EACH)}."
    return CheckResult("warning", "cores", f"{detail} {fix}")


def _fewer(room: float) -> str:
    return f"run no more than {int(room)}" if room >= 1 else "run the devices on another host"
