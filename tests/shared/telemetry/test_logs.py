import logging

from rollcast.shared.telemetry import logs


def test_a_log_rotates_under_its_cap(tmp_path):
    file = logs.LogFile(tmp_path, "actor")
    for _ in range(5 * logs.MAX_FILE_BYTES // 8000):
        file.write("x" * 8000)
    file.close()
    sizes = [path.stat().st_size for path in tmp_path.iterdir()]
    assert len(sizes) == 1 + logs.OLD_FILES
    assert max(sizes) <= logs.MAX_FILE_BYTES


def test_a_peers_name_and_lines_stay_text(tmp_path):
    file = logs.LogFile(tmp_path, "../../etc/x")
    file.write("100%s\x1b[2J\n2026-01-01 forged")
    file.close()
    assert (tmp_path / "______etc_x.log").read_text() == "100%s [2J\n  2026-01-01 forged\n"


def test_repeated_warnings_are_counted_rather_than_logged(caplog):
    throttle = logs.Throttle(logging.getLogger("test"), seconds=10)
    for now in range(11):
        throttle.warn("bad", now)
    assert caplog.messages == ["bad", "bad (9 more before)"]
