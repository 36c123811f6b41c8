# Adds ReDroid devices, and ws-scrcpy to see them. docs/guides/android/redroid.md explains the variables.
#   export COMPOSE_FILE=compose.yaml:compose.android.yaml ROLLCAST_DEVICES=4    # or 2, or 8
#   docker compose up -d ws-scrcpy keeper    # only the devices, and those
#   docker compose up -d --build             # the run as well
include:
  - android/${ROLLCAST_DEVICES:-2}-devices.yaml

x-player: &player
  build:
    args:
      ROLE_EXTRAS: android
  networks: [default, devices]

services:
  broker:
    extends:
      file: android/sizes.yaml
      service: broker-of-${ROLLCAST_DEVICES:-2}

  # Devices and actors have deadlines, and learners have none. A container's share is 1,024.
  critic: { cpu_shares: 128 }
  policy: { cpu_shares: 128 }

  actor: *player
  evaluator: *player

  ws-scrcpy:
    extends:
      file: android/sizes.yaml
      service: viewer-of-${ROLLCAST_DEVICES:-2}
    image: ${ROLLCAST_VIEWER_IMAGE:-scavin/ws-scrcpy} # the project itself publishes none
    entrypoint: [sh, /start-viewer.sh]
    command: [node, dist/index.js]
    user: nobody
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    logging:
      driver: local
    restart: unless-stopped
    networks: [devices]
    ports: ["127.0.0.1:8000:8000"] # it offers each device's shell, and has no password
    environment:
      HOME: /tmp # where adb writes its key
    volumes: ["./android/start-viewer.sh:/start-viewer.sh:ro"]
    healthcheck:
      test: [CMD, curl, -fsS, -o, /dev/null, "http://127.0.0.1:8000/"]
    labels: # what CasaOS shows of a container that it did not install
      casaos: casaos
      name: rollcast devices
      protocol: http
      host: 127.0.0.1
      web: "8000"
      index: /

networks:
  # Apart from the default one, which has the broker, Prometheus and Grafana.
  devices:
    driver_opts:
      # `internal: true` would also cut the internet off, but it stops ports from being published.
      com.docker.network.bridge.enable_ip_masquerade: ${ROLLCAST_DEVICES_ONLINE:-true}

x-casaos:
  main: ws-scrcpy
  architectures: [amd64, arm64]
  category: Developer
  title: { en_us: rollcast }
  tagline: { en_us: Learns Android games on a fleet of emulators }
  description: { en_us: "ReDroid devices, their screens, and the run that plays on them." }
  scheme: http
  hostname: 127.0.0.1
  port_map: "8000"
  index: /
