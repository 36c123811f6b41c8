"""Writes each dashboard's JSON into `dashboards/`, or into the folder given."""

import sys
from pathlib import Path

from grafana import devices, learning, overview, pipeline, teams
from grafana.rendering import as_json

folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("dashboards")
for board in (overview.BOARD, learning.BOARD, pipeline.BOARD, teams.BOARD, devices.BOARD):
    (folder / f"{board.name}.json").write_text(as_json(board), encoding="utf-8")
