"""What the run directory records for people: episodes, evaluations, updates, metrics and logs."""

from collections import deque
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from rollcast.broker.monitoring.update_means import UpdateMeans, UpdatePoint
from rollcast.broker.storage.tables import COLUMNS, Cell, CsvTable
from rollcast.broker.storage.thinned_table import ThinnedTable
from rollcast.shared.config.schema import Config, LogSettings
from rollcast.shared.data.rows import END_REASON, MAX_INFO_KEYS, SUCCESS, Episode, mean_info
from rollcast.shared.protocol.league import Result
from rollcast.shared.protocol.status import Evaluation, RandomReturn
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.shared.telemetry.logs import LogFile
from rollcast.shared.telemetry.metrics import ALGORITHM_METRICS, METRICS, OWN, MetricReading

_RECENT_EPISODES = 10
_RECENT_GAMES = 100
_MAX_LOG_FILES = 512
_NOT_TABULATED = ("phase", "le", "state", "what")  # labels that would make most of the rows


class CsvLogs:
    def __init__(self, directory: RunDirectory, settings: LogSettings, env_steps: int) -> None:
        self._board = None
        if settings.tensorboard:
            from rollcast.broker.monitoring.tensorboard_log import TensorBoardLog

            self._board = TensorBoardLog(directory.tensorboard, env_steps)
        self._logs = directory.logs
        self._episodes = CsvTable(directory.episodes, COLUMNS[directory.episodes.name])
        self._evaluations = CsvTable(directory.evaluations, COLUMNS[directory.evaluations.name])
        self._metrics = ThinnedTable(directory.metrics)
        self._updates = ThinnedTable(directory.updates, series=("policy", "learner"))
        self.update_means = UpdateMeans()
        self.interrupted = 0  # episodes
        self._info_keys: set[str] = set()  # the first names to come, which bounds their series
        self.recent: dict[str, deque[Episode]] = {}
        self.wins: dict[str, deque[bool]] = {}
        self.end_reasons: dict[str, deque[str]] = {}
        self.goals: dict[str, deque[bool]] = {}

    def settings(self, config: Config, env_steps: int) -> None:
        if self._board:
            self._board.write_config(env_steps, config)

    def episodes(self, seconds: float, env_steps: int, actor: str, episodes: list[Episode]) -> None:
        rows: list[dict[str, Cell]] = []
        for episode in episodes:
            row: dict[str, Cell] = {
                **_when(seconds, env_steps),
                "actor": actor,
                "policy": episode.policy,
                "return": episode.episode_return,
                "length": episode.length,
                "ending": episode.ending,
            }
            if episode.end_reason:
                row[END_REASON] = episode.end_reason
            rows.append(row | {f"info.{name}": value for name, value in episode.info.items()})
            if episode.ending == "interrupted":
                self.interrupted += 1
            else:
                recent = self.recent.setdefault(episode.policy, deque(maxlen=_RECENT_EPISODES))
                recent.append(episode)
                if SUCCESS in episode.info or episode.policy in self.goals:
                    goals = self.goals.setdefault(episode.policy, deque(maxlen=_RECENT_GAMES))
                    goals.append(bool(episode.info.get(SUCCESS)))
                if episode.end_reason or episode.policy in self.end_reasons:
                    own = self.end_reasons.setdefault(episode.policy, deque(maxlen=_RECENT_GAMES))
                    own.append(episode.end_reason or episode.ending)
                new = (name for name in episode.info if name not in self._info_keys)
                self._info_keys.update(islice(new, MAX_INFO_KEYS - len(self._info_keys)))
        self._episodes.append(rows)
        if self._board:
            self._board.write_episodes(env_steps, episodes)

    def results(self, results: list[Result]) -> None:
        for result in results:
            for policy, outcome in result.outcomes.items():
                self.wins.setdefault(policy, deque(maxlen=_RECENT_GAMES)).append(outcome == 1)

    def recent_info(self, policy: str) -> dict[str, float]:
        means = mean_info(self.recent[policy])
        return {name: mean for name, mean in means.items() if name in self._info_keys}

    def evaluation(
        self, seconds: float, policy: str, evaluation: Evaluation, random: RandomReturn | None
    ) -> None:
        row = _when(seconds, evaluation.env_steps) | {"policy": policy}
        row |= evaluation.model_dump(exclude={"matchups"}, exclude_none=True)
        for each in evaluation.matchups:
            counts = each.model_dump(include={"wins", "draws", "losses"})
            row |= {f"{each.opponent}.{each.seat}.{name}": n for name, n in counts.items()}
        self._evaluations.append([row])
        if self._board and evaluation.episodes:
            scalars = {f"evaluation/{policy}": evaluation.mean_return}
            scalars |= {f"evaluation/{policy}/random": random.mean_return} if random else {}
            self._board.write(evaluation.env_steps, scalars)

    def update(self, seconds: float, env_steps: int, point: UpdatePoint) -> None:
        if self._board:
            self._board.write_update(env_steps, point)
        row = _when(seconds, env_steps) | {"policy": point.policy, "learner": point.role}
        row["updates"] = point.updates
        for name, mean in point.means.items():
            row[name if name in ALGORITHM_METRICS else f"{OWN}.{name}"] = float(f"{mean:.6g}")
        self._updates.append([row])

    def metrics(self, seconds: float, env_steps: int, readings: list[MetricReading]) -> None:
        readings = [each for each in readings if METRICS[each.name].label not in _NOT_TABULATED]
        if self._board:
            self._board.write_readings(env_steps, readings)
        when = _when(seconds, env_steps)
        self._metrics.append(
            [
                when
                | {
                    "member": reading.member,
                    "policy": reading.policy,
                    "metric": reading.name,
                    "value": reading.value,
                    "label": reading.label,
                }
                for reading in readings
            ]
        )

    def log(self, member: str, lines: list[str]) -> None:
        file = LogFile(self._logs, member)
        if not Path(file.baseFilename).exists():
            self._forget_oldest_logs()
        for line in lines:
            file.write(line)
        file.close()

    def _forget_oldest_logs(self) -> None:
        """Members may bring any number of names, such as containers' host names."""
        paths = sorted(self._logs.glob("*.log*"), key=lambda path: path.stat().st_mtime)
        for path in paths[: max(0, len(paths) + 1 - _MAX_LOG_FILES)]:
            path.unlink(missing_ok=True)


def _when(seconds: float, env_steps: int) -> dict[str, Cell]:
    time = datetime.now(UTC).isoformat(timespec="seconds")
    return {"time": time, "seconds": round(seconds, 2), "env_steps": env_steps}
