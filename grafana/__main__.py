"""Writes each dashboard's JSON into `dashboards/`, or into the folder given."""

import sys
from pathlib import Path

from grafana import devices, learning, overview, pipeline, safety, teams
from grafana.rendering import as_json

folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("dashboards")
for module in (overview, learning, pipeline, teams, safety, devices):
    (folder / f"{module.BOARD.name}.json").write_text(as_json(module.BOARD), encoding="utf-8")
