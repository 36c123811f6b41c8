"""The environment variables that place one role. Its children do not inherit them."""

BROKER = "ROLLCAST_BROKER"
BIND = "ROLLCAST_BIND"
KEYS = "ROLLCAST_KEYS"
HEALTH_FILE = "ROLLCAST_HEALTH_FILE"
NOTIFY_SOCKET = "NOTIFY_SOCKET"  # systemd's

ALL = (BROKER, BIND, KEYS, HEALTH_FILE, NOTIFY_SOCKET)
