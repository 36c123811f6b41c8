from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from rollcast.emulators.android.vision.digits.reader import RELIABLE, DigitReader, Sample
from rollcast.shared.errors import UserError
from tests.emulators.android.vision.huds import CONDENSED, DARK, WHITE, Hud, film, samples

TAUGHT = (493, 1204, 87, 5610, 352, 7968)
PLAIN = Hud()
BOLD = Hud("DejaVuSans-Bold", unit="")
HUDS = {
    "pillow's font": PLAIN,
    "white on clouds": replace(BOLD, fill=WHITE, scenery="clouds", separator=",", codec="jpeg"),
    "touching italics": Hud("DejaVuSans-BoldOblique", fade_to=(255, 130, 20), tracking=-1.5),
    "beside an icon": replace(BOLD, has_icon=True, scenery="coins"),
    "dark ink": Hud("STIXGeneralBol", 13, fill=DARK, outline=WHITE, unit="km"),
    "large": Hud("DejaVuSerif-Bold", 24, (190, 36), outline_width=2.5),
    "condensed, in a tight region": CONDENSED,
}


@cache
def training_samples(hud: Hud) -> list[Sample]:
    return samples(hud, [hud.text(value) for value in TAUGHT])


@cache
def reader(hud: Hud) -> DigitReader:
    return DigitReader.from_samples(training_samples(hud))


def reliable(reader: DigitReader, frames) -> list[float | None]:
    numbers = map(reader.read, frames)
    return [number.value if number.confidence >= RELIABLE else None for number in numbers]


@pytest.mark.parametrize("hud", HUDS.values(), ids=HUDS)
def test_reads_numbers_it_was_not_taught(hud):
    values = [int(10**power) for power in np.random.default_rng(1).uniform(0, 4.9, 16)]
    read = reliable(reader(hud), film(hud, [hud.text(value) for value in values], seed=1))
    assert all(got in (value, None) for got, value in zip(read, values, strict=True))
    assert read.count(None) <= 1
    assert reader(hud).missing == ""


@pytest.mark.parametrize("taught", [TAUGHT, (1493, 1204, 87, 560, 352, 7968), (111, 113, *TAUGHT)])
def test_no_narrow_one_is_lost_whatever_the_samples_show_beside_one(taught):
    own = DigitReader.from_samples(samples(CONDENSED, [CONDENSED.text(value) for value in taught]))
    values = [111, 113, 11_111, 411, 116_159, 1, 7_117]
    assert reliable(own, film(CONDENSED, [CONDENSED.text(v) for v in values], seed=1)) == values


def test_a_reader_takes_the_digits_that_it_lacks_from_another_of_its_font():
    hud = replace(BOLD, height=18, region=(150, 32), fill=WHITE, unit="km")
    own = DigitReader.from_samples(samples(hud, ["253km", "510km"]))
    frames = film(hud, ["9 876km", "14km"], seed=1)
    assert reliable(own, frames) == [None, None]
    completed = own.with_digits_of(reader(BOLD))
    assert completed.missing == ""
    assert reliable(completed, frames) == [9876, 14]


def test_a_wide_one_is_not_lent_since_it_would_overlook_narrow_ones():
    wide = Hud("DejaVuSans-Bold", 18, (150, 32), codec="jpeg")
    narrow = replace(wide, has_narrow_one=True)
    own = DigitReader.from_samples(samples(narrow, ["250m"])).with_digits_of(reader(wide))
    assert own.missing == "1"
    frames = film(narrow, ["111m", "118m", "411m", "468m"], seed=3)
    assert reliable(own, frames) == [None, None, None, 468]


def test_digits_may_touch_the_top_of_the_region():
    hud = replace(CONDENSED, wobble=0)
    cut = [replace(sample, crop=sample.crop[6:]) for sample in training_samples(hud)]
    frames = [frame[6:] for frame in film(hud, ["263m", "8 057m"], seed=1)]
    assert reliable(DigitReader.from_samples(cut), frames) == [263, 8057]


def test_a_reader_takes_no_digits_from_another_font():
    own = DigitReader.from_samples(samples(BOLD, ["253", "520"]))
    assert own.with_digits_of(reader(HUDS["dark ink"])).missing == "146789"


def test_the_unit_and_the_separators_need_not_be_typed():
    bare = [
        replace(s, text=str(value))
        for s, value in zip(training_samples(PLAIN), TAUGHT, strict=True)
    ]
    assert reliable(DigitReader.from_samples(bare), film(PLAIN, ["54 230m", "7m"], seed=2)) == [
        54230,
        7,
    ]


def test_reads_a_taught_point_and_minus():
    taught = DigitReader.from_samples(samples(BOLD, ["12.5", "-3", "40.6", "-78.9", "215", "-60"]))
    frames = film(BOLD, ["-4.2", "90.1", "-57", "386"], seed=3)
    assert reliable(taught, frames) == [-4.2, 90.1, -57, 386]


def test_an_untaught_point_or_minus_is_not_reliable():
    assert reliable(reader(BOLD), film(BOLD, ["12.5", "-37", "4.25"], seed=3)) == [None] * 3


def test_a_colour_hint_may_be_off():
    hinted = DigitReader.from_samples(
        training_samples(PLAIN), colour=((28, 200, 240), (40, 255, 255))
    )
    assert reliable(hinted, film(PLAIN, ["2 718m"], seed=4)) == [2718]


def test_reads_ink_that_differs_from_the_scenery_only_in_colour():
    hud = replace(BOLD, height=16, fill=(40, 90, 255), outline_width=0)
    assert reliable(reader(hud), film(hud, ["2 718"], seed=4)) == [2718]


def test_the_region_may_be_resized():
    frames = film(replace(PLAIN, region=(150, 37)), ["31 415m", "92m"], seed=5)
    assert reliable(reader(PLAIN), frames) == [31415, 92]


@pytest.mark.parametrize("hud", [PLAIN, BOLD], ids=["thin", "bold"])
def test_an_untaught_digit_is_named_and_never_reliable(hud):
    taught = DigitReader.from_samples(
        samples(hud, [hud.text(value) for value in (453, 1204, 37, 510, 72)])
    )
    assert taught.missing == "689"
    texts = [hud.text(value) for value in (8, 6, 9, 384, 165, 791, 920, 1058, 6000)]
    assert set(reliable(taught, film(hud, texts, seed=6))) == {None}
    assert reliable(taught, film(hud, [hud.text(2017)], seed=6)) == [2017]


@pytest.mark.parametrize("hud", [PLAIN, BOLD], ids=["unit", "no unit"])
def test_a_number_cut_off_by_an_edge_is_never_misread(hud):
    (frame,) = film(hud, [hud.text(54230)], seed=7, left=25)
    crops = [frame[:, cut:] for cut in range(20, 80, 2)] + [
        frame[:, :cut] for cut in range(30, 90, 2)
    ]
    crops += [frame[cut:] for cut in range(6, 18)]
    assert set(reliable(reader(hud), crops)) <= {None, 54230}


def test_a_hidden_digit_makes_the_number_unreliable():
    (frame,) = film(BOLD, ["4567"], seed=8, left=30)
    frame[:, 42:52] = (120, 82, 48)
    assert reliable(reader(BOLD), [frame]) == [None]


def test_unexplained_ink_beside_the_number_makes_it_unreliable():
    assert reliable(reader(BOLD), film(BOLD, ["45K", "X72", "3#8"], seed=9)) == [None] * 3


def test_a_crop_without_a_number_is_not_reliable():
    noise = np.random.default_rng(0).integers(0, 256, (25, 110, 3), np.uint8)
    odd = [np.zeros(shape, np.uint8) for shape in [(25, 110, 3), (0, 0, 3), (7, 7, 3), (25, 110)]]
    scenery = film(replace(PLAIN, scenery="coins"), [""] * 20 + ["PAUSED"], seed=10)
    assert set(reliable(reader(PLAIN), [noise, noise[:6], noise[:, :6], *odd, *scenery])) == {None}


def test_readers_and_threads_agree():
    frames = film(PLAIN, [PLAIN.text(value) for value in range(990, 1010)], seed=11)
    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(DigitReader.from_samples(training_samples(PLAIN)).read, frames))
    assert together == [reader(PLAIN).read(frame) for frame in frames]


@pytest.mark.parametrize("text", ["49", "4931", "483", "far", "", "1.2.3"])
def test_a_mistyped_sample_is_named(text):
    first, *others = training_samples(PLAIN)
    with pytest.raises(UserError, match=r"0\.png"):
        DigitReader.from_samples([replace(first, text=text), *others])


def test_a_sample_that_shows_no_number_is_named():
    empty = Sample("empty.png", film(PLAIN, [""], seed=12)[0], "12m")
    with pytest.raises(UserError, match=r"empty\.png: its picture shows nothing like 12"):
        DigitReader.from_samples([*training_samples(PLAIN), empty])


def test_one_glyph_typed_as_two_digits_is_refused():
    slip, *others = samples(PLAIN, ["453m", "1 204m", "37m", "510m"])
    with pytest.raises(UserError, match=r"0\.png"):
        DigitReader.from_samples([replace(slip, text="458m"), *others])


def test_no_samples_are_refused():
    with pytest.raises(UserError, match="none"):
        DigitReader.from_samples([])
