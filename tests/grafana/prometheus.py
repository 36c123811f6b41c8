"""A real Prometheus, and the dashboards' queries as Grafana would send them."""

import json
import math
import re
import shutil
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

from ruamel.yaml import YAML

from tests.lab import ROOT, free_port, require_program

GRAFANA = ROOT / "grafana"


def boards():
    """Each one's panels, by its name."""
    paths = sorted((GRAFANA / "dashboards").glob("*.json"))
    return {
        path.stem: [p for p in json.loads(path.read_text())["panels"] if p["type"] != "row"]
        for path in paths
    }


def panels():
    return [panel for own in boards().values() for panel in own]


def shipped_config(folder):
    """Side by side, as compose mounts them."""
    require_program("promtool")
    shutil.copy(GRAFANA / "alerts.yml", folder)
    return Path(shutil.copy(ROOT / "deploy" / "prometheus.yml", folder))


class Prometheus:
    """With the shipped config, but quicker. A second broker may be found through /targets."""

    def __init__(self, lab, static, discovered=None):
        path = shipped_config(lab.folder)
        config = YAML().load(path)
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        [job] = config["scrape_configs"]
        job["static_configs"] = [{"targets": [static]}]
        if discovered:
            found = {"url": f"http://{discovered}/targets", "refresh_interval": "1s"}
            job["http_sd_configs"] = [found]
        YAML().dump(config, path)
        self._address, self._started = f"127.0.0.1:{free_port()}", time.time()
        flags = [f"--config.file={path}", f"--web.listen-address={self._address}"]
        lab.spawn("prometheus", *flags, f"--storage.tsdb.path={lab.folder / 'prometheus'}")

    def now(self, query, at=None):
        return self._ask("query", query=query, time=at or time.time())

    def answers(self, panel, run_id, policy=".*", at=None):
        """By legend. No two of a panel's lines may have the same one."""
        lines = [
            (legend(each["legendFormat"], found["metric"]), float(found["value"][1]))
            for each in panel["targets"]
            for found in self.now(filled(each["expr"], run_id, policy), at)
        ]
        assert len(dict(lines)) == len(lines), lines
        return dict(lines)

    def ever(self, query, start=None, end=None):
        span = {"start": start or self._started, "end": end or time.time()}
        found = self._ask("query_range", query=query, step=1, **span)
        return any(math.isfinite(float(value)) for each in found for _, value in each["values"])

    def _ask(self, route, **parameters):
        url = f"http://{self._address}/api/v1/{route}?{urllib.parse.urlencode(parameters)}"
        try:
            with urllib.request.urlopen(url, timeout=30) as answer:
                return json.load(answer)["data"]["result"]
        except urllib.error.HTTPError as error:
            if error.code != 503:  # it is still starting
                raise
        except urllib.error.URLError:
            pass
        return []


def legend(form, labels):
    return re.sub(r"\{\{(\w+)\}\}", lambda name: labels[name[1]], form)


def filled(query, run_id, policy=".*"):
    values = {"$run": run_id, "$policy": policy, "$__rate_interval": "4s", "$__range": "1h"}
    return re.sub(r"\$[a-z_]+", lambda found: values[found[0]], query)
