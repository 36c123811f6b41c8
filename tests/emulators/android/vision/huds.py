"""Draws numbers as games do, over moving scenery and through a video codec."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rollcast.emulators.android.vision.digits.reader import Sample
from rollcast.shared.records import Array

Rgb = tuple[int, int, int]
YELLOW, WHITE, DARK = (255, 214, 40), (250, 250, 250), (30, 22, 14)

# The ground's colour, and those of the things that drift over it.
SCENERY = {
    "ground": ((120, 82, 48), [(96, 62, 36), (150, 108, 66), (84, 150, 52)]),
    "clouds": ((110, 170, 235), [WHITE, (225, 235, 245), (84, 150, 52)]),
    "coins": ((120, 82, 48), [YELLOW, (226, 196, 120), (96, 62, 36)]),
    "sky": ((118, 158, 172), [(135, 182, 200), (80, 100, 108), (165, 180, 90)]),
    "night": ((24, 28, 60), [(50, 56, 100), (10, 10, 24), (70, 50, 90)]),
}
_ZOOM = 4


@dataclass(frozen=True)
class Hud:
    font: str | None = None  # one of matplotlib's, or Pillow's own
    height: int = 12  # of a digit
    region: tuple[int, int] = (110, 25)
    fill: Rgb = YELLOW
    fade_to: Rgb | None = None  # the fill at the foot of a digit
    outline: Rgb = DARK
    outline_width: float = 1.5
    tracking: float = 0.0  # pixels added between glyphs: below 0 they touch
    stretch: float = 1.0
    separator: str = " "
    unit: str = "m"
    has_icon: bool = False
    scenery: str = "ground"
    codec: str = "h264"
    has_narrow_one: bool = False  # an upright and a flag, in half the room of another digit
    wobble: float = 2.0  # pixels by which the text may lie above or below the middle

    def text(self, value: int) -> str:
        return f"{value:,}".replace(",", self.separator) + self.unit


# Tall, condensed and white, with little room above and below, over a sky half as bright.
CONDENSED = Hud(
    "DejaVuSans-Bold",
    height=40,
    region=(280, 52),
    fill=WHITE,
    outline_width=2.5,
    stretch=0.6,
    scenery="sky",
    has_narrow_one=True,
    wobble=1,
)


def film(hud: Hud, texts: Sequence[str], seed: int, left: float | None = None) -> list[Array]:
    """One frame for each text, which starts at `left` or else slides about."""
    rng = np.random.default_rng(seed)
    width, height = hud.region
    scenery = _scenery(hud, rng)
    frames = []
    for index, text in enumerate(texts):
        start = index * 7 % (scenery.shape[1] - width)
        frames.append(_draw(hud, text, scenery[:height, start : start + width], rng, left))
    return compress(frames, hud.codec)


def samples(hud: Hud, texts: Sequence[str], seed: int = 0) -> list[Sample]:
    """Frames far enough apart to have different scenery, each with its text."""
    return [
        Sample(f"{index}.png", film(hud, [text] * 2, seed * 1000 + index)[-1], text)
        for index, text in enumerate(texts)
    ]


def sample_values(rng: np.random.Generator, count: int = 6) -> list[int]:
    """Numbers of two to four digits that show all ten between them."""
    while True:
        values = [int(10 ** rng.uniform(1.5, 4)) for _ in range(count)]
        if len(set("".join(map(str, values)))) == 10:
            return values


def compress(frames: Iterable[Array], codec: str = "h264") -> list[Array]:
    if codec == "jpeg":
        quality = [cv2.IMWRITE_JPEG_QUALITY, 75]
        files = [cv2.imencode(".jpg", frame[..., ::-1], quality)[1] for frame in frames]
        return [cv2.imdecode(file, cv2.IMREAD_COLOR)[..., ::-1].copy() for file in files]
    frames = list(frames)
    height, width = frames[0].shape[:2]
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height = width + width % 2, height + height % 2
    encoder.pix_fmt, encoder.time_base, encoder.thread_count = "yuv420p", Fraction(1, 30), 1
    encoder.options = {"preset": "ultrafast", "tune": "zerolatency", "qp": "28"}
    decoder = av.CodecContext.create("h264", "r")
    decoder.thread_count = 1
    decoded = []
    for index, frame in enumerate(frames):
        even = np.pad(frame, ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")
        picture = av.VideoFrame.from_ndarray(even, format="rgb24").reformat(format="yuv420p")
        picture.pts = index
        for packet in encoder.encode(picture):
            decoded += [each.to_ndarray(format="rgb24") for each in decoder.decode(packet)]
    return [frame[:height, :width] for frame in decoded]


def _scenery(hud: Hud, rng: np.random.Generator) -> Array:
    ground, things = SCENERY[hud.scenery]
    width, height = hud.region[0] * 20, hud.region[1]
    scenery = np.full((height, width, 3), ground, np.uint8)
    for _ in range(width // height * 2):
        centre = int(rng.integers(width)), int(rng.integers(height))
        radius = int(rng.uniform(0.2, 0.6) * height)
        axes = int(radius * rng.uniform(1, 2)), radius
        colour = things[rng.integers(len(things))]
        cv2.ellipse(scenery, centre, axes, 0, 0, 360, colour, -1, cv2.LINE_AA)
    grain = cv2.GaussianBlur(rng.normal(0, 14, (height, width)), (0, 0), 0.8)
    return np.clip(scenery + grain[..., None], 0, 255).astype(np.float32)


@cache
def _font(name: str | None, height: int) -> ImageFont.FreeTypeFont:
    def load(size: float) -> ImageFont.FreeTypeFont:
        if name is None:
            return ImageFont.load_default(size)
        return ImageFont.truetype(Path(matplotlib.get_data_path(), f"fonts/ttf/{name}.ttf"), size)

    _, top, _, bottom = load(100).getbbox("0")
    return load(100 * height * _ZOOM / (bottom - top))


@cache
def _stamp(name: str | None, height: int, letter: str, outline: int) -> Array:
    """A letter's cover, with its baseline one and a half heights down and half a height in."""
    size = height * _ZOOM
    image = Image.new("L", (3 * size, 2 * size))
    ImageDraw.Draw(image).text(
        (size // 2, 3 * size // 2), letter, 255, _font(name, height), "ls", stroke_width=outline
    )
    return np.asarray(image)


@cache
def _narrow_one(name: str | None, height: int, outline: int) -> Array:
    """As `_stamp`, with the stroke of the font's I."""
    size, font = height * _ZOOM, _font(name, height)
    stroke = np.count_nonzero(_stamp(name, height, "I", 0)[size] > 127)
    right = size // 2 + font.getlength("0") / 4 + stroke * 0.7
    corners = [(0, 1), (0, 0), (-0.8, 0), (-1.5, 0.25), (-1, 0.25), (-1, 1)]
    points = np.array([(right + x * stroke, size / 2 + y * size) for x, y in corners], np.int32)
    cover = cv2.fillPoly(np.zeros((2 * size, 3 * size), np.uint8), [points], 255)
    return cv2.dilate(cover, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * outline + 1,) * 2))


def _draw(
    hud: Hud, text: str, scenery: Array, rng: np.random.Generator, left: float | None
) -> Array:
    size, border = hud.height * _ZOOM, round(hud.outline_width * _ZOOM)
    font = _font(hud.font, hud.height)
    icon = round(1.4 * size) * hud.has_icon
    narrow = [hud.has_narrow_one and letter == "1" for letter in text]
    advances = [
        font.getlength(letter) / (1 + is_narrow) + hud.tracking * _ZOOM
        for letter, is_narrow in zip(text, narrow, strict=True)
    ]
    starts = np.cumsum([icon, *advances]).round().astype(int)
    outline, fill = np.zeros((2, 2 * size, starts[-1] + 3 * size), np.uint8)
    for cover, grow in ((outline, border), (fill, 0)):
        for letter, is_narrow, start in zip(text, narrow, starts, strict=False):
            stamp = _stamp(hud.font, hud.height, letter, grow)
            part = cover[:, start : start + 3 * size]
            np.maximum(
                part, _narrow_one(hud.font, hud.height, grow) if is_narrow else stamp, out=part
            )
        if hud.has_icon:
            cv2.circle(cover, (size, size), size * 3 // 8, 255, size // 4 + 2 * grow)

    width, height = hud.region
    spare = max(width - starts[-1] / _ZOOM * hud.stretch - 2.2 * hud.height, 1)
    if left is None:
        left = (width - starts[-1] / _ZOOM * hud.stretch) / 2 + spare * rng.uniform(-0.5, 0.5)
    top = height / 2 + rng.uniform(-hud.wobble, hud.wobble)
    move = np.array([[hud.stretch, 0, left * _ZOOM - size / 2], [0, 1, top * _ZOOM - size]])
    colour = np.array(hud.fill, np.float32)
    if hud.fade_to:
        down = np.clip((np.arange(height) - top) / hud.height + 0.5, 0, 1)[:, None, None]
        colour = colour + down * (np.array(hud.fade_to) - colour)
    frame = scenery
    for cover, paint in ((outline * (border > 0), np.array(hud.outline)), (fill, colour)):
        moved = cv2.warpAffine(cover, move, (width * _ZOOM, height * _ZOOM))
        alpha = cv2.resize(moved, hud.region, interpolation=cv2.INTER_AREA)[..., None] / 255
        frame = frame + alpha * (paint - frame)
    return frame.round().astype(np.uint8)
