import pytest

from rollcast.broker.storage.tables import CsvTable
from rollcast.dashboard.history import Curve, HistoryReader
from rollcast.shared.storage.run_directory import RunDirectory


def episode(steps, score, **more):
    when = {"time": "2026-01-01T00:00:00+00:00", "env_steps": steps}
    return when | {"policy": "default", "return": score, "ending": "terminated"} | more


def test_a_curve_of_any_length_has_few_points_and_keeps_its_best():
    curve = Curve(records=2)
    for steps in range(10_000):
        curve.add(steps, 7_777 if steps == 5_000 else steps % 2, str(steps))
    series = curve.series("return", "return", "default")
    assert 120 <= len(series.steps) <= 240
    assert (series.steps[-1], series.best[0], series.best[-1]) == (9_999, 1, 7_777)
    assert series.mean[:3] == pytest.approx([0.5] * 3)
    assert list(curve.records) == [("1", 1), ("5000", 7_777)]


def test_it_follows_a_table_through_a_torn_row_and_a_new_column(tmp_path):
    directory = RunDirectory(tmp_path)
    history_reader = HistoryReader(directory)
    assert not history_reader.read().series
    table = CsvTable(directory.episodes, ())
    table.append([episode(1, 5), episode(2, 99, ending="interrupted")])
    with directory.episodes.open("a") as file:
        file.write("2026-01-01T00:00:00+00:00,3,default,1")
    assert [each.mean for each in history_reader.read().series] == [[5]]
    with directory.episodes.open("a") as file:
        file.write("2,truncated\n")
    assert [each.mean for each in history_reader.read().series] == [[5, 12]]
    table.append([episode(4, 6, **{"info.distance": 40})])
    assert {s.name: s.mean for s in history_reader.read().series} == {
        "return": [5, 12, 6],
        "distance": [40],
    }


def test_events_come_from_logs_and_saved_frames_each_once(tmp_path):
    directory = RunDirectory(tmp_path)
    directory.logs.mkdir()
    parked = "2026-01-01 10:00:01 WARNING d is parked, and needs a person: it shows a screen."
    (directory.logs / "actor-0.log").write_text(f"2026-01-01 10:00:00 INFO Leased d.\n{parked}\n")
    (directory.logs / "console.log").write_text(
        f"actor-0 | {parked}\nlauncher | 2026-01-01 10:00:02 WARNING critic died. Restarting it.\n"
    )
    (directory.frames / "unreadable").mkdir(parents=True)
    (directory.frames / "unreadable" / "20260101-100003-d-unreadable-fuel.png").touch()
    assert [(each.kind, each.text[:12]) for each in HistoryReader(directory).read().events] == [
        ("unreadable", "d: its fuel "),
        ("restart", "launcher: cr"),
        ("parked", "actor-0: d i"),
    ]


def test_an_event_outlasts_a_long_log_and_its_rotation(tmp_path):
    directory = RunDirectory(tmp_path)
    directory.logs.mkdir()
    log, history_reader = directory.logs / "actor-0.log", HistoryReader(directory)
    chatter = "2026-01-01 10:00:01 INFO Leased d.\n" * 5_000
    log.write_text(f"2026-01-01 10:00:00 WARNING First.\n{chatter}2026-01-01 10:00:02 WARNING To")
    assert [each.text for each in history_reader.read().events] == ["actor-0: First."]
    log.rename(log.with_suffix(".log.1"))
    log.write_text("2026-01-01 10:00:03 WARNING Second.\n")
    assert [each.text for each in history_reader.read().events] == [
        "actor-0: Second.",
        "actor-0: First.",
    ]
