# Lets tabs reach the actor, for a browser game. Its config needs a browser.token.
#   ROLLCAST_CONFIG=my-game.toml docker compose -f compose.yaml -f compose.browser.yaml up --build
services:
  broker:
    command: # compose.yaml's, which an overlay can replace but not add to
      - broker
      - ${ROLLCAST_CONFIG:-config.toml}
      - --run-dir=/runs/${ROLLCAST_RUN:-default}
      - --http=0.0.0.0:9100
      - --linger=30
      - --set=browser.host=0.0.0.0
      - --set=browser.port=8765

  actor:
    build:
      args:
        ROLE_EXTRAS: browser
    ports: ["${ROLLCAST_WEB_HOST:-127.0.0.1}:8765:8765"]
    deploy:
      replicas: 1 # one actor serves every tab
