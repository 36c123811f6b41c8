"""Only the run's owner and its actor can read browser.token."""

import gzip
import json
import stat

from rollcast import settings
from rollcast.shared.config import layers
from rollcast.shared.storage.run_directory import RunDirectory
from tests.client import Client
from tests.lab import sets

TOKEN = "a-secret-of-some-length"
SETTINGS = {"browser.token": TOKEN, "browser.host": "192.0.2.1", "replay.capacity": 50_000}


def modes_of_files_with_the_token(folder):
    modes = {}
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        if TOKEN.encode() in data:
            modes[path.name] = stat.S_IMODE(path.stat().st_mode)
    return modes


def test_the_token_is_told_to_actors_alone_and_stored_for_its_owner_alone(lab):
    flags = ("browser-example", "--algo=ppo", f"--run-dir={lab.run_dir}", *sets(SETTINGS))
    broker = lab.start("broker", *flags, umask=0o022)  # it never listens on browser.host
    broker.says("Listening on")
    for role in ("actor", "evaluator", "critic", "policy"):
        with Client(lab.run_dir) as member:
            config = layers.adopt(member.join(role).config, "the broker's config")
        assert (config.browser.token == TOKEN) == (role == "actor")
    shown = [lab.call("status", lab.run_dir, "--json"), lab.call("compare", lab.run_dir)]
    assert TOKEN not in "".join([*shown, broker.output])
    private = {"config.json": 0o600, "config.json.gz": 0o600}
    assert modes_of_files_with_the_token(lab.run_dir) == private


def test_a_run_that_left_its_token_open_hides_it_when_it_is_continued(tmp_path):
    request = settings.request("browser-example", settings.Flags(run_dir=tmp_path), [SETTINGS])
    directory, config = RunDirectory(tmp_path), request.config()
    (tmp_path / "run.json").write_text(json.dumps({"format": 2, "run_id": "old"}))
    for name in ("config.json", ".writing.json.tmp"):
        (tmp_path / name).write_text(config.model_dump_json())
        (tmp_path / name).chmod(0o644)
    directory.commit(directory.config_under({}), directory.identity())
    assert set(modes_of_files_with_the_token(tmp_path).values()) == {0o600}


def test_a_folders_name_tells_nothing_of_the_token():
    folders = {
        settings.request("browser-example", settings.Flags(), [layer]).directory.path
        for layer in ({}, {"browser.token": TOKEN})
    }
    assert len(folders) == 1
