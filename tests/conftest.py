import contextlib
import os
import shutil
import signal
import sys

import pytest
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright

from benchmarks.resilience.network import namespace
from tests.devices import Rack
from tests.lab import Lab, require
from tests.namespaces import require_namespaces

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# So that no adb server which a test starts looks for devices of its own.
os.environ |= dict.fromkeys(("ADB_MDNS", "ADB_EMU", "ADB_USB"), "0")

# Tests run side by side, where torch's spare threads would only spin.
os.environ["OMP_NUM_THREADS"] = "1"

# A shell has its background jobs ignore Ctrl-C, and children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

CHROMIUM_FLAGS = [
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


SLOW_FIXTURES = {"lab", "nim", "chromium", "rack", "isolated"}
# These start processes or import much by other means.
SLOW_FILES = {"test_calf", "test_resilience", "test_env_loop", "test_export", "test_learning_suite"}
SLOW_FILES |= {"test_of_a_run", "test_process", "test_suites", "test_train"}


def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES & set(item.fixturenames) or item.path.stem in SLOW_FILES:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def leaves_arithmetic_as_it_was():
    """Hypothesis refuses to draw floats on a thread that flushes denormals, as a learner's does."""
    yield
    assert sys.float_info.min / 2 > 0


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as lab:
        yield lab


@pytest.fixture
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    require(path, "the program chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def rack():
    with contextlib.ExitStack() as stack:
        yield Rack(stack)


@pytest.fixture
def isolated():
    """The start of a command that runs with only a loopback network, which is the test's own."""
    require_namespaces()
    with namespace() as network:
        yield network.inside
