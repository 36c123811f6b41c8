"""What compose itself makes of compose.yaml and its overlays."""

import json
import os
import shutil
import subprocess

from tests.lab import ROOT, require

DEPLOY = ROOT / "deploy"


def project(*files, **variables):
    has_plugin = shutil.which("docker") and not subprocess.call(
        ["docker", "compose", "version"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    require(has_plugin or shutil.which("docker-compose"), "docker compose")
    command = ["docker", "compose"] if has_plugin else ["docker-compose"]
    command += [f"--file={DEPLOY / name}" for name in ("compose.yaml", *files)]
    outside = {key: value for key, value in os.environ.items() if not key.startswith("ROLLCAST")}
    command += [f"--env-file={os.devnull}", "config", "--format=json"]
    return json.loads(subprocess.check_output(command, env=outside | variables))


def services(*files, **variables):
    return project(*files, **variables)["services"]


def published(found):
    ports = ((name, port) for name, each in found.items() for port in each.get("ports", []))
    return {(name, port["host_ip"]) for name, port in ports}
