"""Which of a bundle's files are installed."""

import zipfile

import pytest

from rollcast.emulators.android.tools.app_files import unpacked

SPLITS = ["splits/base-master.apk", "splits/base-x86.apk", "splits/base-x86_64.apk"]
STANDALONES = [f"standalones/standalone-{abi}_hdpi.apk" for abi in ("x86", "arm64_v8a", "x86_64")]


@pytest.mark.parametrize("is_a_folder", [False, True])
@pytest.mark.parametrize(
    ("names", "abis", "installed"),
    [
        (["a.apk", "config.en.apk", "__MACOSX/._a.apk"], [], ["a.apk", "config.en.apk"]),
        (
            [*SPLITS, "splits/base-master_2.apk", "splits/base-x86_64_2.apk", *STANDALONES],
            [],
            SPLITS,
        ),
        (STANDALONES, ["x86_64", "x86"], STANDALONES[2:]),
        (STANDALONES[::-1], ["x86"], STANDALONES[:1]),
        (STANDALONES, ["arm64-v8a"], STANDALONES[1:2]),
    ],
)
def test_one_of_each_alternative_is_installed(tmp_path, is_a_folder, names, abis, installed):
    with zipfile.ZipFile(tmp_path / "game.apks", "w") as bundle:
        for name in (*names, "toc.pb", "Android/obb/a.b/main.1.a.b.obb"):
            bundle.writestr(name, name)
        bundle.extractall(tmp_path / "game")
    with unpacked([tmp_path / ("game" if is_a_folder else "game.apks")]) as app:
        assert sorted(path.read_text() for path in app.apks_for(abis)) == installed
        assert [path.name for path in app.obbs] == ["main.1.a.b.obb"]
