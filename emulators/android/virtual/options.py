"""What a virtual device is like."""

from rollcast.shared.records import Record


class Options(Record):
    port: int = 0  # any that is free
    seed: int = 0
    screencap_seconds: float = 0.3  # as on ReDroid
    fps: float = 15.0
    scrcpy: str = "3.3.4"
    has_encoder: bool = True
    api_level: int = 31  # Android 12
