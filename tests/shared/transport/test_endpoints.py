import pytest

from rollcast.shared.errors import UserError
from rollcast.shared.transport import endpoints


@pytest.mark.parametrize(
    ("text", "endpoint", "is_local"),
    [
        ("localhost:5555", "tcp://127.0.0.1:5555", True),
        ("tcp://[::1]:5555", "tcp://[::1]:5555", True),
        ("ipc:///run/x", "ipc:///run/x", True),
        ("tcp://*:5555", "tcp://0.0.0.0:5555", False),
        ("tcp://127.0.0.1.example.org:1", "tcp://127.0.0.1.example.org:1", False),
        ("tcp://eth0:*", "tcp://eth0:0", False),
    ],
)
def test_only_loopback_and_ipc_count_as_local(text, endpoint, is_local):
    assert endpoints.parse(text) == endpoint
    assert endpoints.is_local(endpoint) == is_local


@pytest.mark.parametrize(
    "text", ["5555", "http://host:1", "tcp://host", "host:70000", "ipc://@x", "ipc:///" + "x" * 120]
)
def test_anything_else_is_refused(text):
    with pytest.raises(UserError):
        endpoints.parse(text)
