import pytest
from hypothesis import HealthCheck, settings

from tests.lab import Lab
from tests.namespaces import namespace

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as lab:
        yield lab


@pytest.fixture
def isolated():
    """The start of a command that runs with only a loopback network, which is the test's own."""
    with namespace() as network:
        yield network.inside
