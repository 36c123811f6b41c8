"""Network namespaces, so that a test has hosts and ports of its own and can reach no others."""

import contextlib
import os
import secrets
import subprocess

from tests.lab import require, require_program


class Namespace:
    def __init__(self):
        self.name = f"rollcast-{secrets.token_hex(4)}"
        self.inside = ["ip", "netns", "exec", self.name]

    def ip(self, command):
        subprocess.run(["ip", "-n", self.name, *command.split()], check=True)


@contextlib.contextmanager
def namespace():
    """It starts with nothing but loopback."""
    require_program("ip")
    require(os.geteuid() == 0, "root, to make network namespaces")
    made = Namespace()
    subprocess.run(["ip", "netns", "add", made.name], check=True)
    try:
        made.ip("link set lo up")
        yield made
    finally:
        subprocess.run(["ip", "netns", "delete", made.name], check=False)
