#!/bin/sh
# ws-scrcpy lists only the devices that its own adb server has. This keeps the first $DEVICES
# connected to that, and runs the command that follows.
set -eu

adb start-server # or ws-scrcpy and the loop would race to
while true; do # since adb forgets a device that stays away
  for number in $(seq 0 $((DEVICES - 1))); do
    adb connect "redroid-$number:5555" >/dev/null || true
  done
  sleep 10
done &
exec "$@"
