import pytest
from hypothesis import HealthCheck, settings

from tests.lab import Lab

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
