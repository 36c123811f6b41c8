"""Hosts that are network namespaces, on a switch of their own. Making them needs root."""

import contextlib
import secrets
import subprocess
from collections.abc import Iterator, Mapping


class Namespace:
    def __init__(self) -> None:
        self.name = f"rollcast-{secrets.token_hex(4)}"
        self.inside = ["ip", "netns", "exec", self.name]

    def ip(self, command: str) -> None:
        subprocess.run(["ip", "-n", self.name, *command.split()], check=True)


@contextlib.contextmanager
def namespace() -> Iterator[Namespace]:
    """It starts with nothing but loopback."""
    made = Namespace()
    subprocess.run(["ip", "netns", "add", made.name], check=True)
    try:
        made.ip("link set lo up")
        yield made
    finally:
        subprocess.run(["ip", "netns", "delete", made.name], check=False)


class Network:
    def __init__(self, addresses: Mapping[str, str], stack: contextlib.ExitStack) -> None:
        """The switch has a namespace too, so that this machine's network is untouched."""
        self.hosts = {host: stack.enter_context(namespace()) for host in addresses}
        self._switch = stack.enter_context(namespace())
        self._switch.ip("link add name switch up type bridge")
        for host, own in self.hosts.items():
            self._switch.ip(f"link add {host} type veth peer name eth0 netns {own.name}")
            self._switch.ip(f"link set {host} master switch up")
            own.ip(f"address add {addresses[host]}/24 dev eth0")
            own.ip("link set eth0 up")

    @contextlib.contextmanager
    def without(self, host: str) -> Iterator[None]:
        """Its packets vanish, and nobody is told."""
        self._switch.ip(f"link set {host} nomaster")
        yield
        self._switch.ip(f"link set {host} master switch")
