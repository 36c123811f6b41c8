"""Demonstrations as users write them."""

import io

import numpy as np
import pytest
from gymnasium import spaces

from rollcast.emulators.adapters.gym_spaces import describe
from rollcast.shared.data import demonstrations
from rollcast.shared.data.rows import End
from rollcast.shared.errors import UserError

SPEC = describe(
    spaces.Dict(image=spaces.Box(0, 255, (2, 2), np.uint8), speed=spaces.Box(-1, 1, (1,))),
    spaces.Discrete(3, start=-1),
)
GOOD = {
    "observation/image": np.arange(16).reshape(4, 2, 2),
    "observation/speed": [0.0, 0.1, 0.2, 0.3],
    "action": [[-1.0], [0.0], [1.0]],
    "reward": [1, 2, 3],
    "notes": "anything else is ignored",
}


def read(folder, as_transitions=True, **changes):
    arrays = {name: array for name, array in (GOOD | changes).items() if array is not None}
    np.savez(folder / "épisode 1.npz", **arrays)
    (folder / "._épisode 1.npz").write_text("left by macOS")
    [rows] = demonstrations.read(folder, SPEC, as_transitions=as_transitions)
    return rows


def test_any_numeric_type_and_axes_of_length_one_are_accepted_and_it_writes_back(tmp_path):
    rows = read(tmp_path, terminated=[False, False, True])
    assert (rows["action"][1:].tolist(), rows["reward"][1:].tolist()) == ([-1, 0, 1], [1, 2, 3])
    assert rows["end"].tolist() == [0, 0, 0, End.TERMINATED]
    (tmp_path / "again.npz").write_bytes(demonstrations.encode(rows, SPEC))
    assert (
        demonstrations.read(tmp_path / "again.npz", SPEC, as_transitions=True)[0].tobytes()
        == rows.tobytes()
    )


def test_without_the_last_observation_only_a_transition_that_needs_it_is_lost(tmp_path):
    short = {name: GOOD[name][:3] for name in GOOD if name.startswith("observation")}
    assert read(tmp_path, **short)["end"].tolist() == [0, 0, End.TRUNCATED]
    assert len(read(tmp_path, terminated=True, **short)) == 4
    assert len(read(tmp_path, as_transitions=False, reward=None, **short)) == 4


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"observation/speed": np.zeros((4, 2))},
            r"`observation/speed` has the shape \(4, 2\), where \(4, 1\)",
        ),
        ({"observation/image": np.zeros((9, 2, 2))}, r"shape \(9, 2, 2\), where \(4, 2, 2\)"),
        ({"observation/image": np.full((4, 2, 2), 0.5)}, "numbers that uint8 cannot"),
        ({"observation/speed": [0, 1e300, 0, 0]}, "NaN or infinity"),
        ({"action": [0, 1, 2]}, "from 0 to 2, outside its space"),
        ({"action": 1}, r"`action` has the shape \(\)"),
        ({"action": []}, "no action"),
        ({"action": ["left"] * 3}, "not numbers"),
        ({"action": np.array([{}] * 3)}, "arrays of numbers"),
        ({"reward": None}, "no array `reward`, only observation/image"),
        ({"terminated": [True, False, True]}, "a file is one episode"),
        ({"dones": [0, 1, 0]}, "`dones` is true before the last step"),
        ({"format": 2}, "Upgrade rollcast"),
    ],
)
def test_a_wrong_file_is_refused_by_name(tmp_path, changes, message):
    with pytest.raises(UserError, match=f"épisode 1.npz.*{message}"):
        read(tmp_path, **changes)


def test_a_file_that_is_cut_short_or_a_folder_with_none_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"holds no \.npz"):
        demonstrations.read(tmp_path, SPEC, as_transitions=True)
    (tmp_path / "cut.npz").write_bytes(b"PK\x03\x04")
    with pytest.raises(UserError, match=r"Cannot read .*cut\.npz"):
        demonstrations.read(tmp_path, SPEC, as_transitions=True)


def damaged_copies(data):
    listed = data.index(b"PK\x01\x02")  # where the archive's list of its arrays begins
    for place in [*range(0, listed, 7), *range(listed, len(data))]:
        flipped = bytearray(data)
        flipped[place] ^= 1 << (3 * place % 8)
        yield flipped
    for place in range(0, len(data), 41):
        yield data[:place]
        yield data[:place] + bytes(len(data) - place)
        yield data[:place] + bytes(64) + data[place + 64 :]


@pytest.mark.parametrize("writer", ["rollcast", "numpy"])
def test_a_damaged_file_is_called_so_unless_its_episode_is_unharmed(tmp_path, writer):
    rows, path = read(tmp_path, terminated=True), tmp_path / "copy.npz"
    data = demonstrations.encode(rows, SPEC, demonstrations.Origin(environment="Maze-v0"))
    if writer == "numpy":
        np.savez(file := io.BytesIO(), **GOOD, terminated=True)
        data = file.getvalue()
    for copy in damaged_copies(data):
        path.write_bytes(copy)
        try:
            outcome = demonstrations.read(path, SPEC, as_transitions=False)[0].tobytes()
        except UserError as error:
            outcome = "copy.npz: it is damaged" in str(error) or error
        assert outcome in (True, rows.tobytes())
