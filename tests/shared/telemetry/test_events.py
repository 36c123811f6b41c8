import logging

from rollcast.shared.protocol.events import MAX_TEXT, Event
from rollcast.shared.telemetry import event_log
from rollcast.shared.telemetry.event_log import EventLog
from rollcast.shared.telemetry.events import EventRecorder, event, split_output


def warning(time, text="w"):
    return Event(time=time, kind="warning", source="actor-0", text=text)


def test_an_events_kind_is_named_where_it_happens_and_never_read_from_its_words():
    log = logging.Logger("test", logging.INFO)
    with EventRecorder("actor").listening(log) as recorder:
        log.info("The run has finished, says a user's environment.")
        log.warning("It is parked. Restarting it.")
        log.info("Anything.", extra=event("paused"))
        log.error("%s", "x" * 2 * MAX_TEXT + "\ud800 end")
    found = recorder.take()
    assert [each.kind for each in found] == ["warning", "paused", "error"]
    assert found[-1].text.endswith("end")


def test_the_log_outlasts_a_torn_line_and_stays_within_a_bound(tmp_path, monkeypatch):
    monkeypatch.setattr(event_log, "MAX_FILE_BYTES", 1_000)
    log = EventLog(tmp_path)
    log.append(warning(1, "First.\nTraceback"))
    with log.paths[1].open("ab") as file:
        file.write(b'{"time": 2, \0\0\0')
    log.append(warning(3, "\x1b[2JThird."))
    assert [each.text for each in log.latest()] == [" [2JThird.", "First."]

    log.append(Event(time=2, kind="parked", source="actor-0", text="In the night."))
    for time in range(4, 500):
        log.append(warning(time))
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 2_600
    assert [each.time for each in log.latest()][:12] == list(range(499, 487, -1))
    assert [each.time for each in log.latest(8)] == [499, 498, 2]


def test_a_launcher_tells_an_event_from_what_is_printed():
    line = warning(1).model_dump_json()
    assert split_output(f"no newline\x1e{line}") == ("no newline", warning(1))
    for printed in (line, "\x1e{}", ""):
        assert split_output(printed) == (printed, None)
