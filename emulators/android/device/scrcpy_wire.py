"""The bytes of scrcpy's protocol, versions 2.0 to 4.1."""

import struct
from dataclasses import dataclass
from enum import IntEnum

SERVER_PATH = "/data/local/tmp/rollcast-scrcpy.jar"  # scrcpy and ws-scrcpy overwrite the usual one
SERVER_CLASS = "com.genymobile.scrcpy.Server"
NAME_BYTES = 64
H264 = b"h264"

SIZE = struct.Struct(">II")
PACKET = struct.Struct(">QI")  # flags and time; length
SESSION = struct.Struct(">III")  # flags, width, height

TOUCH_TYPE, KEY_TYPE = 2, 0
# Type, action, pointer, x, y, the video's width and height, pressure, and two sets of buttons.
TOUCH = struct.Struct(">BBQiiHHHII")
KEY = struct.Struct(">BBiii")  # type, action, key code, repeat, modifiers


class Action(IntEnum):
    DOWN = 0
    UP = 1
    MOVE = 2


@dataclass(frozen=True)
class PacketFlags:
    """Of a video packet."""

    session: int  # 0 where the size comes once, after the codec
    config: int
    key_frame: int


FLAGS = {  # by major version
    2: PacketFlags(0, 1 << 63, 1 << 62),
    3: PacketFlags(0, 1 << 63, 1 << 62),
    4: PacketFlags(1 << 63, 1 << 62, 1 << 61),
}
