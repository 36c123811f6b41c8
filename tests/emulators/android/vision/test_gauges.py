import cv2
import numpy as np
import pytest

from rollcast.emulators.android.vision.gauges import BarReader, read_dial
from tests.emulators.android.vision.huds import compress

RED = ((170, 120, 100), (10, 255, 255))
GREEN = ((40, 100, 100), (80, 255, 255))
LEVELS = [0.0, 0.02, 0.1, 0.37, 0.5, 0.81, 0.98, 1.0]


def read_bar(picture, **options):
    return BarReader(**options).read(picture)


def bar(level, foreground=(255, 255, 255)):
    """Turns from green to red as it empties, under a caption."""
    picture = np.full((16, 120, 3), 45, np.uint8)
    picture[:, : round(120 * level)] = (230 - 190 * level, 40 + 170 * level, 30)
    for colour, thickness in (((0, 0, 0), 2), (foreground, 1)):
        cv2.putText(picture, "FUEL 100", (25, 12), cv2.FONT_HERSHEY_SIMPLEX, 0.4, colour, thickness)
    return compress([picture])[0]


def dial(level, empty=165, full=-15):
    """With a red hub, red ticks and a red zone at the empty end. Drawn large, then shrunk."""
    red, middle = (225, 30, 30), (320, 320)
    picture = np.full((640, 640, 3), (120, 82, 48), np.uint8)
    cv2.circle(picture, middle, 315, (35, 35, 40), -1)
    cv2.ellipse(picture, middle, (270, 270), 0, -empty, -empty - (full - empty) / 5, red, 60)
    cv2.circle(picture, middle, 56, red, -1)

    def at(share, radius):
        angle = np.radians(empty + share * (full - empty))
        return round(320 + radius * np.cos(angle)), round(320 - radius * np.sin(angle))

    for tick in np.linspace(0, 1, 9):
        cv2.line(picture, at(tick, 240), at(tick, 300), red, 14)
    if level is not None:
        cv2.line(picture, at(level, -60), at(level, 260), red, 24)
    return compress([cv2.resize(picture, (80, 80), interpolation=cv2.INTER_AREA)])[0]


@pytest.mark.parametrize("foreground", [(255, 255, 255), (255, 214, 40)], ids=["white", "vivid"])
def test_a_bar_is_read_through_text_as_its_colour_changes(foreground):
    for level in LEVELS:
        read = read_bar(bar(level, foreground), fills="right")
        assert read.value == pytest.approx(level, abs=0.02)
        assert read.confidence >= 0.85


def test_a_bar_is_read_where_it_ends_under_text_that_hides_all_but_its_top():
    for level in (0.3, 0.4, 0.5, 0.6, 0.88):
        picture = np.full((48, 280, 3), (108, 143, 156), np.uint8)
        picture[:, : round(280 * level)] = (60, 255, 0)
        for colour, thickness in (((0, 0, 0), 14), ((255, 255, 255), 7)):
            cv2.putText(picture, "408m", (70, 44), cv2.FONT_HERSHEY_SIMPLEX, 1.5, colour, thickness)
        read = read_bar(compress([picture])[0], fills="right")
        assert read.value == pytest.approx(level, abs=0.01)
        assert read.confidence >= 0.85


@pytest.mark.parametrize("behind", [(70, 150, 235), (200, 30, 30)], ids=["sky", "red"])
def test_a_bar_whose_empty_part_is_vivid_too_is_read_and_never_taken_for_full_when_empty(behind):
    reader = BarReader("right")
    for level in (1.0, 0.86, 0.5, 0.2, 0.04, 0.0, 1.0):
        picture = np.full((32, 240, 3), behind, np.uint8)
        picture[:, : round(240 * level)] = (60, 255, 0)
        for colour, thickness in (((0, 0, 0), 5), ((255, 255, 255), 2)):
            cv2.putText(picture, "40m", (90, 26), cv2.FONT_HERSHEY_SIMPLEX, 0.8, colour, thickness)
        read = reader.read(compress([picture])[0])
        assert read.value == pytest.approx(level, abs=0.02)
        assert (read.confidence >= 0.85) == (level > 0)


def test_a_fill_of_a_colour_that_was_once_behind_the_bar_is_never_taken_for_empty():
    def read(level, fill, behind):
        picture = np.full((16, 120, 3), behind, np.uint8)
        picture[:, : round(120 * level)] = fill
        found = reader.read(picture)
        return found.value if found.confidence >= 0.85 else None

    reader, red, green, grey = BarReader("right"), (230, 30, 20), (60, 220, 30), (90, 90, 90)
    seen = [(0.2, red, green), (1, green, green), (0.95, green, grey), (1, green, grey)]
    assert [read(*each) for each in seen] == [0.2, None, 0.95, 1]


@pytest.mark.parametrize("behind", [(45, 45, 45), (70, 150, 235)], ids=["dark", "sky"])
def test_a_bar_that_shades_along_its_length_is_never_misread_reliably(behind):
    for level in (0.3, 0.7, 1.0):
        picture = np.linspace((230, 30, 20), (30, 230, 20), 240)[None].repeat(16, 0)
        picture[:, round(240 * level) :] = behind
        read = read_bar(compress([picture.astype(np.uint8)])[0], fills="right")
        if behind[2] < 100 or level == 1 or read.confidence >= 0.85:
            assert read.value == pytest.approx(level, abs=0.02)
            assert read.confidence >= 0.85


def test_a_dark_edge_at_the_start_of_the_fill_is_not_the_whole_fill():
    picture = np.full((16, 120, 3), 45, np.uint8)
    picture[:, :100], picture[:, :2] = (60, 255, 0), (35, 150, 10)
    assert read_bar(picture, fills="right").value == pytest.approx(100 / 120, abs=0.01)


def test_a_vivid_frame_is_not_taken_for_the_fill():
    picture = bar(0.3)
    picture[:3] = (255, 160, 0)
    assert read_bar(picture, fills="right").value == pytest.approx(0.3, abs=0.02)


def test_a_bar_whose_end_is_hidden_is_not_reliable():
    picture = np.full((16, 120, 3), (108, 143, 156), np.uint8)
    picture[:, :60], picture[:, 52:68] = (60, 255, 0), (255, 255, 255)
    assert read_bar(picture, fills="right").confidence < 0.85


@pytest.mark.parametrize(("fills", "turns"), [("up", 1), ("left", 2), ("down", 3)])
def test_a_bar_fills_in_any_direction(fills, turns):
    assert read_bar(np.rot90(bar(0.3), turns), fills=fills).value == pytest.approx(0.3, abs=0.02)


def test_only_the_given_colours_fill_a_bar():
    picture = np.full((10, 100, 3), (30, 60, 220), np.uint8)
    picture[:, :40] = (220, 20, 40)
    assert read_bar(picture, fills="right", colours=[GREEN, RED]).value == 0.4


def test_stripes_are_no_bar():
    picture = np.zeros((10, 100, 3), np.uint8)
    picture[:, np.arange(100) // 10 % 2 == 0] = (40, 210, 30)
    assert read_bar(picture, fills="right").confidence < 0.5


@pytest.mark.parametrize(("empty", "full"), [(165, -15), (-45, 225)])
def test_a_dial_is_read_past_its_hub_ticks_and_red_zone(empty, full):
    for level in LEVELS:
        read = read_dial(dial(level, empty, full), colour=RED, empty=empty, full=full)
        assert read.value == pytest.approx(level, abs=0.01)
        assert read.confidence >= 0.85


def test_a_dial_without_a_needle_has_no_confidence():
    all_red = np.full((80, 80, 3), (225, 30, 30), np.uint8)
    for picture in (dial(None), all_red, all_red[:0]):
        assert read_dial(picture, colour=RED, empty=165, full=-15).confidence == 0


def test_two_needles_are_not_reliable():
    picture = np.maximum(dial(0.3), dial(0.7))
    assert read_dial(picture, colour=RED, empty=165, full=-15).confidence < 0.5
