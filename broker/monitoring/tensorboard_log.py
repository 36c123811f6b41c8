"""Writes scalars for TensorBoard, against environment steps."""

import os
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from rollcast.shared.telemetry.metrics import MetricReading


class TensorBoardLog:
    """It has no thread and no buffer, so a crash loses nothing and a full disk is seen at once."""

    def __init__(self, folder: Path, env_steps: int) -> None:
        folder.mkdir(exist_ok=True)
        self._path = folder / f"events.out.tfevents.{int(time.time())}.rollcast.{os.getpid()}"
        self._append(Event(wall_time=time.time(), file_version="brain.Event:2"))
        # By this, TensorBoard drops any later points, which a damaged log has taken back.
        restart = SessionLog(status=SessionLog.START)
        self._append(Event(wall_time=time.time(), step=env_steps + 1, session_log=restart))

    def write_readings(self, env_steps: int, readings: Iterable[MetricReading]) -> None:
        """Write the metrics of each policy. Those of processes are left to Grafana."""
        scalars = {
            "/".join(filter(None, (each.name, each.policy, each.role, each.label))): each.value
            for each in readings
            if each.policy
        }
        self.write(env_steps, scalars)

    def write(self, env_steps: int, scalars: Mapping[str, float]) -> None:
        values = [Summary.Value(tag=tag, simple_value=value) for tag, value in scalars.items()]
        self._append(Event(wall_time=time.time(), step=env_steps, summary=Summary(value=values)))

    def _append(self, event: Event) -> None:
        with self._path.open("ab") as file:
            RecordWriter(file).write(event.SerializeToString())
