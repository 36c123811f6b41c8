"""Reads the distance from a virtual device's H.264, through adb, against what the game drew."""

import argparse
import asyncio
import contextlib

from benchmarks.harness import machine
from rollcast.emulators.android.device.adb import Adb
from rollcast.emulators.android.device.scrcpy import Scrcpy
from rollcast.emulators.android.device.server import PrivateAdbServer
from rollcast.emulators.android.virtual.daemon import Daemon
from rollcast.emulators.android.virtual.options import Options
from rollcast.emulators.android.virtual.phone import Phone
from rollcast.emulators.android.vision.screen_reader import ScreenReader
from rollcast.emulators.worlds.hillclimb import hud
from rollcast.emulators.worlds.hillclimb.race import Race
from rollcast.shared.android_profiles import files
from rollcast.shared.records import Array


class Driven(Phone):
    """Each frame is one step of a careful drive, so that the numbers run into the thousands."""

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.race, self.drawn = Race(1_000), []

    def screen(self) -> Array:
        if self.race.outcome or self.race.seconds > 200:
            self.race = Race(len(self.drawn))
        race, body = self.race, self.race.chassis
        coming = body.angle + body.angular_velocity / 4
        levelling = -1 if coming > 0.2 else int(coming < -0.2)
        race.advance(0.066, levelling if race.is_airborne else int(body.velocity.length < 10))
        self.drawn.append((int(race.distance), race.fuel))
        return hud.draw(race)


def measure(phone: Driven, serial: str, frames: int) -> None:
    screen_reader = ScreenReader(files.load("hillclimb"))
    right = wrong = recognised = 0
    fuel_error = 0.0
    with contextlib.closing(PrivateAdbServer()) as server:
        (adb := Adb(server, serial)).connect()
        with contextlib.closing(Scrcpy(adb, max_fps=150)) as video:
            for number in range(frames):
                image = video.next().pixels()
                (distance, fuel), read = phone.drawn[number], screen_reader.read("distance", image)
                if read.confidence >= screen_reader.profile.readouts["distance"].confidence:
                    right += read.value == distance
                    wrong += read.value != distance
                recognised += screen_reader.view(image).screen == "racing"
                fuel_error += abs((screen_reader.read("fuel", image).value or 0) - fuel) / frames
    print(f"{frames:,} frames, up to {max(d for d, _ in phone.drawn[:frames]):,} m")
    print(f"Right and reliable: {right / frames:.2%}. Wrong but reliable: {wrong} frames.")
    print(f"Taken for a race: {recognised / frames:.2%}. Mean error of the fuel: {fuel_error:.3f}.")


async def serve_and_measure(frames: int) -> None:
    phone = Driven(Options(fps=150))
    await asyncio.to_thread(measure, phone, await Daemon(phone).listen(), frames)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=10_000)
    frames = parser.parse_args().frames
    print(machine())
    asyncio.run(serve_and_measure(frames))


if __name__ == "__main__":
    main()
