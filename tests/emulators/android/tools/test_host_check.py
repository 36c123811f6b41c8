"""The host check, on folders that stand for hosts."""

import gzip

import pytest

from rollcast.emulators.android.tools.host_check import check_host

RELEASE = "6.8.0-45-generic"
CONFIG = f"boot/config-{RELEASE}"
MODULES = f"lib/modules/{RELEASE}/modules.dep"
PLUGIN = "usr/libexec/docker/cli-plugins/docker-compose"
MEMFD = "CONFIG_MEMFD_CREATE=y\n"
BINDER = "CONFIG_ANDROID_BINDER_IPC=m\n"
NO_BINDERFS = "# CONFIG_ANDROID_BINDERFS is not set\n"
UNLOADED = {"proc/filesystems": "nodev\ttmpfs\n\text4\n"}


def memory(gigabytes):
    return {"proc/meminfo": f"MemTotal:  {gigabytes * 10**9 // 1024 + 1} kB\nMemFree:  9 kB\n"}


def cores(count):
    return {"proc/cpuinfo": "".join(f"processor\t: {n}\nmodel\t: 1\n\n" for n in range(count))}


READY = {
    "proc/sys/kernel/ostype": "Linux\n",
    "proc/sys/kernel/osrelease": f"{RELEASE}\n",
    "proc/sys/kernel/arch": "x86_64\n",
    "proc/self/smaps": "Size:     8 kB\nKernelPageSize:        4 kB\n",
    "proc/filesystems": "nodev\ttmpfs\n\text4\nnodev\tbinder\n",
    "proc/misc": "229 fuse\n",
    "proc/net/if_inet6": "",
    "proc/pressure/memory": "some avg10=0.00 avg60=0.00 avg300=0.00 total=0\n",
    "dev/dma_heap/system": "",
    CONFIG: f"{MEMFD}{BINDER}CONFIG_ANDROID_BINDERFS=m\n",
    MODULES: "kernel/drivers/android/binder_linux.ko.zst:\n",
    "usr/bin/docker": "",
    PLUGIN: "",
    **memory(32),
    **cores(16),
}


@pytest.fixture
def complaints(tmp_path, monkeypatch):
    """About a ready host with some files changed, or removed by None."""
    monkeypatch.setenv("PATH", str(tmp_path / "usr/bin"))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("DOCKER_CONFIG", raising=False)

    def check(changes, devices=8):
        for name, content in (READY | changes).items():
            if content is not None:
                (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.encode() if isinstance(content, str) else content)
                path.chmod(0o755)
        return [each for each in check_host(devices, tmp_path) if each.level != "ok"]

    return check


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"proc/sys/kernel/arch": "aarch64"},
        {MODULES: None, CONFIG: None},  # binder is built in, and the config is not to be had
        {CONFIG: BINDER, "proc/misc": "121 ashmem\n"},
        {CONFIG: BINDER, "proc/config.gz": gzip.compress(MEMFD.encode())},
        {"proc/config.gz": b"not gzip"},
        {"proc/sys/kernel/osrelease": "4.15.0", "boot/config-4.15.0": "CONFIG_TMPFS=y\n"},
        {"dev/dma_heap/system": None, "dev/ion": ""},
        {"proc/pressure/memory": None, "sys/fs/cgroup/memory/memory.pressure_level": ""},
        {"sys/fs/selinux/enforce": "0"},
        {PLUGIN: None, "home/.docker/cli-plugins/docker-compose": ""},
    ],
)
def test_a_ready_host_gets_no_complaint(complaints, changes):
    assert complaints(changes) == []


@pytest.mark.parametrize(
    ("changes", "fix"),
    [
        ({}, "not loaded. Run `sudo modprobe binder_linux"),
        ({CONFIG: None}, "not loaded. Run `sudo modprobe binder_linux"),
        ({MODULES: ""}, f"linux-modules-extra-{RELEASE}"),
        ({CONFIG: MEMFD + BINDER + NO_BINDERFS}, "nodes of its own"),
        ({CONFIG: None, "proc/misc": "120 vndbinder\n122 binder\n"}, "nodes of its own"),
        ({CONFIG: MEMFD + NO_BINDERFS, MODULES: ""}, "Android Studio's emulator"),
        ({CONFIG: None, MODULES: None}, "Android Studio's emulator"),
    ],
)
def test_each_way_of_lacking_binder_has_its_own_fix(complaints, changes, fix):
    [found] = complaints(UNLOADED | changes)
    assert (found.level, found.subject) == ("problem", "binder")
    assert fix in found.detail


@pytest.mark.parametrize(
    ("changes", "level", "subject", "fix"),
    [
        ({"proc/sys/kernel/arch": "armv7l"}, "problem", "processor", "64-bit"),
        ({"proc/self/smaps": "KernelPageSize:  16 kB"}, "problem", "page size", "4 kB pages"),
        ({"proc/self/smaps": None}, "warning", "page size", "getconf"),
        ({CONFIG: BINDER}, "problem", "shared memory", "CONFIG_MEMFD_CREATE"),
        ({CONFIG: BINDER, MODULES: "a/ashmem_linux.ko:"}, "problem", "shared memory", "modprobe"),
        ({"dev/dma_heap/system": None}, "warning", "video buffers", "CONFIG_DMABUF_HEAPS"),
        (
            {"dev/dma_heap/system": None, MODULES: "heaps/system_heap.ko.xz:"},
            "warning",
            "video buffers",
            "modprobe system_heap",
        ),
        ({"proc/net/if_inet6": None}, "problem", "IPv6", "ipv6.disable=1"),
        ({"proc/pressure/memory": None}, "warning", "memory pressure", "psi=1"),
        ({"sys/fs/selinux/enforce": "1"}, "problem", "SELinux", "setenforce 0"),
        ({"usr/bin/docker": None}, "problem", "docker", "Install Docker Engine"),
        ({PLUGIN: None}, "problem", "compose", "compose plugin"),
        ({PLUGIN: None, "usr/bin/docker-compose": ""}, "warning", "compose", "version 1"),
        (memory(16), "problem", "memory", "no more than 4"),
        (memory(26), "warning", "memory", "no more than 7"),
        (cores(8), "warning", "cores", "no more than 5"),
        (cores(2), "warning", "cores", "another host"),
    ],
)
def test_one_lack_gives_one_complaint_that_names_the_fix(complaints, changes, level, subject, fix):
    [found] = complaints(changes)
    assert (found.level, found.subject) == (level, subject)
    assert fix in found.detail


def test_memory_and_cores_are_judged_by_the_number_of_devices(complaints):
    small = memory(16) | cores(8)
    assert complaints(small, devices=4) == []
    assert [each.subject for each in complaints(small, devices=8)] == ["memory", "cores"]


def test_a_host_that_is_not_linux_hears_only_that(tmp_path):
    [found] = check_host(2, tmp_path)
    assert (found.level, found.subject) == ("problem", "system")


def test_this_host_can_be_checked():
    subjects = [each.subject for each in check_host(2)]
    assert subjects[0] == "system"
    assert len(set(subjects)) == len(subjects)
