"""One race: a sprung car on the hills, its fuel, and how it ends. Units are SI, and y is up."""

from typing import Literal

import pymunk

from rollcast.emulators.worlds.hillclimb.hills import START, Hills

TICK = 0.011  # seconds
WHEEL_RADIUS = 0.48
AXLES = ((-1.1, -0.6), (1.1, -0.6))  # in the chassis's frame, as are these
BODY = ((-1.5, -0.25), (1.5, -0.25), (1.5, 0.15), (0.7, 0.35), (-1.5, 0.35))
HEAD, HEAD_RADIUS = (-0.2, 0.85), 0.28

_CHASSIS_MASS, _WHEEL_MASS = 200.0, 25.0
_STIFFNESS, _DAMPING, _TRAVEL = 9_000.0, 900.0, 0.3
_TOP_SPEED, _REVERSE_SPEED = 28.0, 8.0
_ENGINE_TORQUE, _BRAKE_TORQUE, _ROLLING_TORQUE = 600.0, 600.0, 25.0  # at each wheel
_AIR_SPIN = 3.0  # rad/s² that a pedal gives a car in the air
_TANK_SECONDS = 30.0
_COASTING_SECONDS = 2.0  # on an empty tank, in which a can may still save the race
_CAN_REACH = (2.0, 5.0)  # along the track, and above it
_LAID_AHEAD = 40.0  # ground is given to the physics only as the car nears it

Outcome = Literal["crashed", "out of fuel"]


class Race:
    def __init__(self, seed: int) -> None:
        self.hills = Hills(seed)
        self.cans: list[float] = self.hills.cans.tolist()
        self.seconds = 0.0
        self.distance = 0.0  # the furthest so far
        self.outcome: Outcome | None = None
        self._fuel_seconds = _TANK_SECONDS
        self._laid = 0
        self._space = pymunk.Space()
        self._space.gravity = (0, -9.8)
        self._space.add(pymunk.Segment(self._space.static_body, (START, 0), (START, 50), 1))

        self.chassis = pymunk.Body()
        self.chassis.position = (0, WHEEL_RADIUS - AXLES[0][1])
        self._add_part(pymunk.Poly(self.chassis, BODY), _CHASSIS_MASS, friction=0.5)
        self.wheels = [pymunk.Body() for _ in AXLES]
        self._motors = [self._mount(*each) for each in zip(self.wheels, AXLES, strict=True)]

    @property
    def fuel(self) -> float:
        return max(0.0, self._fuel_seconds / _TANK_SECONDS)

    @property
    def is_airborne(self) -> bool:
        contacts: list[pymunk.Arbiter] = []
        for wheel in self.wheels:
            wheel.each_arbiter(contacts.append)
        return not contacts

    def advance(self, seconds: float, pedal: int) -> None:
        """`pedal` is 1 for gas, -1 for the brake, or 0. Time moves on in whole ticks."""
        self._lay_ground()
        pedal = pedal if self.fuel else 0
        self._drive(pedal)
        for _ in range(round(seconds / TICK)):
            if self.outcome:
                return
            if pedal and self.is_airborne:
                self.chassis.angular_velocity += pedal * _AIR_SPIN * TICK
            self._space.step(TICK)
            self.seconds += TICK
            self._fuel_seconds -= TICK
            self._apply_rules()

    def _apply_rules(self) -> None:
        x, y = self.chassis.position
        self.distance = max(self.distance, x)
        for can in self.cans:
            if can > x + _CAN_REACH[0]:
                break
            if can > x - _CAN_REACH[0] and y - self.hills.height(can) < _CAN_REACH[1]:
                self.cans.remove(can)
                self._fuel_seconds = _TANK_SECONDS
        if self._has_hit_head():
            self.outcome = "crashed"
        elif self._fuel_seconds < -_COASTING_SECONDS:
            self.outcome = "out of fuel"

    def _has_hit_head(self) -> bool:
        x, y = self.chassis.local_to_world(HEAD)
        return y - HEAD_RADIUS < self.hills.height(x)

    def _drive(self, pedal: int) -> None:
        speed, torque = {
            1: (_TOP_SPEED, _ENGINE_TORQUE),
            0: (0.0, _ROLLING_TORQUE),
            -1: (-_REVERSE_SPEED, _BRAKE_TORQUE),
        }[pedal]
        for motor in self._motors:
            motor.rate, motor.max_force = speed / WHEEL_RADIUS, torque

    def _lay_ground(self) -> None:
        hills = self.hills
        needed = min(len(hills.xs), hills.between(0, self.distance + _LAID_AHEAD).stop) - 1
        for index in range(self._laid, needed):
            # Thick, so that nothing tunnels through, and so sunk by its radius.
            ends = [(hills.xs[i], hills.ys[i] - 0.2) for i in (index, index + 1)]
            segment = pymunk.Segment(self._space.static_body, ends[0], ends[1], 0.2)
            segment.friction = 1.0
            self._space.add(segment)
        self._laid = needed

    def _add_part(self, shape: pymunk.Shape, mass: float, friction: float) -> None:
        assert shape.body
        shape.mass, shape.friction = mass, friction
        shape.filter = pymunk.ShapeFilter(group=1)  # the car's parts pass through each other
        self._space.add(shape.body, shape)

    def _mount(self, wheel: pymunk.Body, axle: tuple[float, float]) -> pymunk.SimpleMotor:
        x, y = axle
        wheel.position = self.chassis.local_to_world(axle)
        self._add_part(pymunk.Circle(wheel, WHEEL_RADIUS), _WHEEL_MASS, friction=1.3)
        motor = pymunk.SimpleMotor(self.chassis, wheel, 0)
        self._space.add(
            pymunk.GrooveJoint(self.chassis, wheel, (x, y + _TRAVEL), (x, y - _TRAVEL), (0, 0)),
            pymunk.DampedSpring(self.chassis, wheel, (x, y + 1), (0, 0), 1.1, _STIFFNESS, _DAMPING),
            motor,
        )
        return motor
