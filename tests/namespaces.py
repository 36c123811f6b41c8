"""Network namespaces, so that a test has hosts and ports of its own and can reach no others."""

import os

from tests.lab import require, require_program


def require_namespaces():
    require_program("ip")
    require(os.geteuid() == 0, "root, to make network namespaces")
