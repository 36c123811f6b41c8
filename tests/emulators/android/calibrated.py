"""Screenshots of the virtual device's game. Run as a module, it calibrates `hillclimb` afresh."""

import shutil

from rollcast.emulators.android.tools.calibration import Calibration
from rollcast.emulators.worlds.hillclimb import hud, menus, scenery
from rollcast.emulators.worlds.hillclimb.race import Race
from rollcast.shared.android_profiles.files import SHIPPED, GameFiles

DISTANCES = (0, 7, 58, 136, 492, 905, 1_274, 2_683)


def race_at(distance, seed=0):
    race = Race(seed)
    race.advance(0.5 + seed % 3, 1)
    race.distance = distance
    return race


def screens():
    """Samples, by the screen's name."""
    return {name: [menus.draw(name)] for name in menus.MENUS} | {
        "racing": [hud.draw(race_at(10, seed), pedal) for seed, pedal in enumerate((0, 1, -1))],
        "driver_down": [menus.with_driver_down(scenery.draw(race_at(10)))],
        "results": [menus.draw_results(distance) for distance in (8, 1_234)],
    }


def numbers():
    """Samples, with their readout and what they show."""
    for seed, distance in enumerate(DISTANCES):
        yield "distance", hud.draw(race_at(distance, seed)), f"{distance}m"
        yield "final_distance", menus.draw_results(distance), f"{distance}m"
        yield "coins", menus.draw_results(5 * distance), str(distance)


if __name__ == "__main__":
    for part in ("screens", "readouts"):
        shutil.rmtree(SHIPPED / "hillclimb" / part, ignore_errors=True)
    calibration = Calibration(GameFiles.read(SHIPPED / "hillclimb"))
    for name, images in screens().items():
        for image in images:
            calibration.learn_screen(name, image)
    for sample in numbers():
        calibration.learn_digits(*sample)
    print(calibration.save().missing() or "calibrated")
