#!/bin/sh
# Does for this compose project what Docker's restart policies cannot: it brings back, in order,
# the containers that were running when the host went down, and restarts devices that hang or die.
# Its argument is the file in which it notes what is running.
set -u
notes="$1"
trap exit TERM

containers() {
  docker ps --filter "label=com.docker.compose.project=$PROJECT" \
    --filter label=com.docker.compose.oneoff=False --format '{{.Names}}' "$@"
}
devices() { containers --filter label=rollcast.device "$@" | sort; }
has() { printf '%s\n' "$1" | grep -qxF "$2"; }
pause() { sleep "$1" & wait $!; } # which a signal can cut short

# Devices that boot together can panic a host. Docker ends `starting` by itself, one way or the other.
boot() {
  echo "$1 $2"
  docker "$1" "$2" >/dev/null || return
  while has "$(devices --filter health=starting)" "$2"; do pause 2; done
}

# Those that are down, of what was running. One that has been removed since is not among them.
missed() {
  for name in $1; do
    if grep -qxF "$name" "$notes"; then echo "$name"; fi
  done
}

# A start can fail for a while after a boot, as when a GPU or a mount is not ready.
restore() {
  names=$pending pending=""
  for name in $names; do boot start "$name" || pending="$pending $name"; done
}

touch "$notes"
until containers >/dev/null; do pause 2; done
down=$(missed "$(devices --all --filter status=exited)")
pending="$down $(missed "$(containers --all --filter status=exited)" | grep -vxF "$down")"

while true; do
  restore
  if running=$(containers) && running=$(printf '%s\n' $running $pending) && [ "$running" != "$(cat "$notes")" ]; then
    echo "$running" >"$notes.new" && sync "$notes.new" && mv "$notes.new" "$notes" && sync "${notes%/*}"
  fi
  pause "$INTERVAL"
  for name in $(devices --filter health=unhealthy); do boot restart "$name"; done
  if [ -n "$(containers --filter label=com.docker.compose.service=broker)" ]; then
    for name in $(devices --all --filter status=exited); do boot start "$name"; done
  fi
done
