"""Writes scalars for TensorBoard, against environment steps."""

import os
import textwrap
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary, SummaryMetadata
from tensorboard.compat.proto.tensor_pb2 import TensorProto
from tensorboard.summary.writer.record_writer import RecordWriter

from rollcast.broker.monitoring.update_means import UpdatePoint
from rollcast.shared.config.layers import without_secrets
from rollcast.shared.config.schema import Config
from rollcast.shared.data.rows import Episode
from rollcast.shared.telemetry.metrics import ALGORITHM_METRICS, OWN, MetricReading

_OF_UPDATES = {OWN, *(name for name, metric in ALGORITHM_METRICS.items() if not metric.label)}


class TensorBoardLog:
    """It has no thread and no buffer, so a crash loses nothing and a full disk is seen at once."""

    def __init__(self, folder: Path, env_steps: int) -> None:
        folder.mkdir(exist_ok=True)
        self._path = folder / f"events.out.tfevents.{int(time.time())}.rollcast.{os.getpid()}"
        self._append(Event(wall_time=time.time(), file_version="brain.Event:2"))
        # By this, TensorBoard drops any later points, which a damaged log has taken back.
        restart = SessionLog(status=SessionLog.START)
        self._append(Event(wall_time=time.time(), step=env_steps + 1, session_log=restart))

    def write_config(self, env_steps: int, config: Config) -> None:
        """For the Text tab, which reads Markdown: indented, it is shown as it is."""
        text = textwrap.indent(without_secrets(config).model_dump_json(indent=2), "    ")
        value = Summary.Value(
            tag="config",
            metadata=SummaryMetadata(plugin_data=SummaryMetadata.PluginData(plugin_name="text")),
            tensor=TensorProto(dtype="DT_STRING", string_val=[text.encode()]),
        )
        self._append(Event(wall_time=time.time(), step=env_steps, summary=Summary(value=[value])))

    def write_episodes(self, env_steps: int, episodes: Iterable[Episode]) -> None:
        points = (
            {f"training/{e.policy}": e.episode_return, f"training/{e.policy}/length": e.length}
            for e in episodes
            if e.ending != "interrupted"
        )
        self.write(env_steps, *points)

    def write_update(self, env_steps: int, point: UpdatePoint) -> None:
        whose = f"{point.policy}/{point.role}"
        scalars = {
            f"{name}/{whose}" if name in ALGORITHM_METRICS else f"{OWN}/{whose}/{name}": mean
            for name, mean in point.means.items()
        }
        self.write(env_steps, scalars)

    def write_readings(self, env_steps: int, readings: Iterable[MetricReading]) -> None:
        """Write the other metrics of each policy. Those of processes are left to Grafana."""
        scalars = {
            "/".join(filter(None, (each.name, each.policy, each.role, each.label))): each.value
            for each in readings
            if each.policy and each.name not in _OF_UPDATES
        }
        self.write(env_steps, scalars)

    def write(self, env_steps: int, *points: Mapping[str, float]) -> None:
        summaries = (
            Summary(value=[Summary.Value(tag=tag, simple_value=own) for tag, own in each.items()])
            for each in points
        )
        self._append(*(Event(wall_time=time.time(), step=env_steps, summary=s) for s in summaries))

    def _append(self, *events: Event) -> None:
        with self._path.open("ab") as file:
            for event in events:
                RecordWriter(file).write(event.SerializeToString())
