# In this folder: docker compose up --scale actor=8
# docs/guides/operating/operating.md explains the variables, which may also go in a file `.env` here.
name: rollcast

x-confined: &confined
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # which rotates

x-image: &image
  context: ..
  dockerfile: deploy/Dockerfile
  args: &arguments
    EXTRAS: ${ROLLCAST_EXTRAS:-}
    PACKAGES: ${ROLLCAST_PACKAGES:-}

x-role: &role
  <<: *confined
  build: *image
  tmpfs: ["/tmp:exec,mode=1777"] # the one place where an environment can compile
  init: true # reaps what a killed environment leaves behind
  restart: on-failure # every role exits 0 when the run is over, and then stays down
  healthcheck:
    # A role keeps this file fresh while it is in the run.
    test: [CMD-SHELL, 'test -n "$$(find $$ROLLCAST_HEALTH_FILE -newermt "20 seconds ago")"']
    interval: 10s
    start_period: 2m

x-environment: &environment
  ROLLCAST_BROKER: tcp://broker:5555
  ROLLCAST_HEALTH_FILE: /tmp/healthy

x-project: &project
  type: bind
  source: ${ROLLCAST_PROJECT:-project}
  target: /project
  read_only: true

x-learner: &learner
  <<: *role
  depends_on: [broker] # so that it stops first, and can hand over its work
  environment:
    <<: *environment
    ROLLCAST_KEYS: /keys/learner
  volumes: ["learner-keys:/keys/learner:ro", *project] # which may hold an encoder

x-actor: &actor
  <<: *role
  depends_on: [broker]
  stop_grace_period: 90s # an environment has a minute to close
  environment:
    <<: *environment
    ROLLCAST_KEYS: /keys/actor
  volumes: ["actor-keys:/keys/actor:ro", *project]

services:
  keys:
    <<: *confined
    build: *image
    command: [keygen, /keys, --keep]
    network_mode: none
    volumes: ["keys:/keys", "actor-keys:/keys/actor", "learner-keys:/keys/learner"]

  broker:
    <<: *role
    command:
      - broker
      - ${ROLLCAST_CONFIG:-config.toml}
      - --run-dir=/runs/${ROLLCAST_RUN:-default}
      - --http=0.0.0.0:9100
      - --linger=30
    stop_grace_period: 30s # for a checkpoint, and Prometheus's last scrape
    depends_on:
      keys: { condition: service_completed_successfully }
    environment:
      <<: *environment
      ROLLCAST_BIND: tcp://*:5555
      ROLLCAST_KEYS: /keys
    volumes: ["runs:/runs", "keys:/keys:ro", *project]

  critic:
    <<: *learner
    command: [learner, critic]

  policy:
    <<: *learner
    command: [learner, policy]

  actor:
    <<: *actor
    command: [actor]
    deploy:
      replicas: ${ROLLCAST_ACTORS:-1} # two would drive the same robot

  evaluator:
    <<: *actor
    command: [actor, --evaluate]

  dashboard:
    <<: *role
    build:
      <<: *image
      args:
        <<: *arguments
        ROLE_EXTRAS: ui
    command:
      - dashboard
      - /runs/${ROLLCAST_RUN:-default}
      - --broker=tcp://broker:5555
      - --http=0.0.0.0:8090
    restart: unless-stopped
    depends_on:
      keys: { condition: service_completed_successfully }
    ports: ["${ROLLCAST_WEB_HOST:-127.0.0.1}:8090:8090"]
    environment:
      <<: *environment
      ROLLCAST_KEYS: /keys
      ROLLCAST_DASHBOARD_TOKEN: ${ROLLCAST_DASHBOARD_TOKEN:-}
    volumes: ["runs:/runs:ro", "keys:/keys:ro"]

  # It alone has Docker's socket. It runs only keeper.sh, and has no network.
  keeper:
    <<: *confined
    image: docker:28-cli
    entrypoint: [sh, /keeper.sh, /keeper/running]
    restart: unless-stopped
    network_mode: none
    environment:
      PROJECT: ${COMPOSE_PROJECT_NAME}
      INTERVAL: 10
    volumes:
      - ./keeper.sh:/keeper.sh:ro
      - ${ROLLCAST_DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
      - keeper:/keeper
    healthcheck:
      test: [CMD, docker, version]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus]
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"] # it has no password, so it is never opened to the LAN
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../grafana/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/healthy"]

  grafana:
    <<: *confined
    image: grafana/grafana:12.3.0
    entrypoint: [sh, /start-grafana.sh, /run.sh]
    restart: unless-stopped
    depends_on: [prometheus]
    ports: ["${ROLLCAST_WEB_HOST:-127.0.0.1}:3000:3000"]
    environment:
      ROLLCAST_WEB_HOST: ${ROLLCAST_WEB_HOST:-127.0.0.1}
      GF_SECURITY_ADMIN_PASSWORD__FILE: /var/lib/grafana/password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/overview.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true" # or it downloads some as it starts
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
    volumes:
      - ./start-grafana.sh:/start-grafana.sh:ro
      - ../grafana/provisioning:/etc/grafana/provisioning:ro
      - ../grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

volumes:
  runs:
  keys:
  actor-keys:
  learner-keys:
  keeper:
  prometheus:
  grafana:
