# What every device has in common.
services:
  device:
    image: ${ROLLCAST_REDROID_IMAGE:-redroid/redroid:12.0.0_64only-latest}
    privileged: true
    command:
      - androidboot.redroid_width=480 # a game in landscape turns it to 800×480
      - androidboot.redroid_height=800
      - androidboot.redroid_dpi=160
      - androidboot.redroid_fps=${ROLLCAST_DEVICE_FPS:-30}
      - androidboot.redroid_gpu_mode=${ROLLCAST_DEVICE_GPU:-guest}
      - androidboot.use_memfd=true # Linux 5.18 dropped ashmem
    # With any other policy, Docker could start them all at once after the host has crashed.
    # The keeper starts them in turn, and restarts one that is unhealthy.
    restart: "no"
    networks: [devices] # only one, since ReDroid sets up eth0 alone
    # Room above the usual 3 GB and 1.2 cores. Threads count as processes.
    mem_limit: 4g
    cpus: 2
    pids_limit: 4096
    logging:
      driver: local
    healthcheck:
      # The next device waits for this. It uses only what Android itself has. `cmd` waits for
      # system_server, so a hung Android runs into the timeout.
      test:
        - CMD
        - /system/bin/sh
        - -c
        - >-
          [ "$$(/system/bin/getprop sys.boot_completed)" = 1 ]
          && [ "$$(/system/bin/getprop init.svc.adbd)" = running ]
          && /system/bin/cmd window size
      timeout: 15s
      interval: 5s
      retries: 6
      start_period: 5m
    labels:
      casaos: casaos # so that CasaOS lists it
      rollcast.device: "true" # so that the keeper knows it
