import pytest

from rollcast.shared.code import source_digests, user_code
from rollcast.shared.errors import UserError

FILES = {
    "env.py": "import math\nimport rules\n"
    "def step():\n    from kit.prices import fee\n    return 1\n",
    "rules.py": "LIMIT = 3\n\ndef late():\n    return importlib.import_module('bonus')\n",
    "bonus.py": "points = 7\n",
    "kit/__init__.py": "",
    "kit/prices.py": "from . import tax\nfee = 2\n",
    "kit/tax.py": "rate = 0.2\n",
    "unrelated.py": "x = 1\n",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder / "env.py"


@pytest.mark.parametrize(
    ("name", "old", "new", "counts"),
    [
        ("env.py", "return 1", "return 2", True),
        ("env.py", "return 1", "return 1.0", True),
        ("env.py", "return 1", "return '# 1'", True),
        ("env.py", "    return 1", "return_ = 1", True),
        ("rules.py", "3", "4", True),
        ("bonus.py", "7", "8", True),
        ("kit/prices.py", "2", "-2", True),
        ("kit/tax.py", "0.2", "0.25", True),
        ("env.py", "return 1", "return (1)  # a point for each step\r\n\r\n", False),
        ("env.py", "step():", 'step():\n    """One step."""', False),
        ("env.py", "return 1", "return 1\nif __name__ == '__main__':\n    step()", False),
        ("rules.py", "LIMIT", "\ufeff# Größe\nLIMIT", False),
        ("unrelated.py", "1", "2", False),
    ],
)
def test_only_code_that_a_file_can_reach_counts(tmp_path, name, old, new, counts):
    before = write(tmp_path / "before", FILES)
    after = write(tmp_path / "after", FILES | {name: FILES[name].replace(old, new)})
    assert (source_digests.of_file(before) != source_digests.of_file(after)) == counts


def test_a_digest_is_the_same_in_every_release_and_python(tmp_path):
    assert source_digests.of_file(write(tmp_path, FILES)) == "8776a4a699e85f0c"


@pytest.mark.parametrize("key", ["env.id", "algo.encoder", "calf.nominal"])
def test_only_the_same_code_stands_in_for_a_missing_file(tmp_path, monkeypatch, key):
    monkeypatch.setattr(user_code, "expected", {})
    monkeypatch.setattr("sys.path", [])
    gone, here = tmp_path / "proj" / "v2" / "stand_in.py", tmp_path / "here" / "stand_in.py"
    write(here.parent, {here.name: "def make():\n    return 1\n"})
    monkeypatch.chdir(here.parent)
    with pytest.raises(
        UserError, match=f"{key}: there is no file {gone}.*not known to be the same"
    ):
        user_code.find(f"{gone}:make", key)

    user_code.expect({str(gone): source_digests.of_file(here)})
    here.write_text("def make():\n    return 2\n")
    with pytest.raises(UserError, match=f"{here} is other code"):
        user_code.find(f"{gone}:make", key)
    here.write_text("def make():\n    return 1  # as it was\n")
    assert user_code.find(f"{gone}:make", key)() == 1


def test_with_no_digest_only_a_project_that_has_moved_is_trusted(tmp_path, monkeypatch):
    moved, deleted = tmp_path / "old" / "unchecked.py", tmp_path / "new" / "v2" / "unchecked.py"
    unknown = dict.fromkeys([str(moved), str(deleted)], user_code.UNKNOWN)
    monkeypatch.setattr(user_code, "expected", unknown)
    monkeypatch.setattr("sys.path", [])
    write(tmp_path / "new", {"unchecked.py": "def make():\n    return 1\n"})
    monkeypatch.chdir(tmp_path / "new")
    assert user_code.find(f"{moved}:make", "env.id")() == 1
    with pytest.raises(UserError, match="not known to be the same"):
        user_code.find(f"{deleted}:make", "env.id")
