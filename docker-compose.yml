# docker compose up                          the default experiment, into results/
# EXPERIMENT=my.toml docker compose up       another one, from this folder
# docker compose up notebook                 JupyterLab; open the link that it prints
# docker compose run --rm fetch              download the trace library; runs have no network
# docker compose run --rm experiment ARGS    any cellbench command
# docker compose run --rm saturatr ARGS      record a link: "server", or "client HOST"
# docs/clusters.md shows the services of the profile `cluster`.

x-cellbench: &cellbench
  build:
    context: .
    dockerfile: containers/Dockerfile
    network: host
    args:
      BASE_IMAGE: ${BASE_IMAGE:-debian:12-slim}
  pull_policy: build
  init: true
  cap_drop: [ALL]
  cap_add: [SETUID, SETGID] # only to become the owner of results/
  security_opt: ["no-new-privileges:true"]
  environment:
    EXPERIMENT: ${EXPERIMENT:-}
    CELLBENCH_MIRROR: ${CELLBENCH_MIRROR:-}

x-dask: &dask
  <<: *cellbench
  profiles: [cluster]
  networks: [cluster]
  user: "65534:65534"
  cap_add: []
  entrypoint: [dask]
  working_dir: /tmp

services:
  experiment:
    <<: *cellbench
    network_mode: none
    volumes: &project-volumes
      - .:/project:ro
      - ./results:/project/results
      - ./results:/results:ro
      - downloads:/var/cache/cellbench/downloads
      - &mirrors
        type: bind
        source: ${CELLBENCH_MIRROR:-./traces}/..
        target: /mirrors
        read_only: true

  fetch:
    <<: *cellbench
    profiles: [fetch]
    network_mode: host # so that a mirror on this machine can be reached
    command: [trace, fetch, all]
    volumes:
      - .:/project:ro
      - ./results:/results:ro
      - downloads:/var/cache/cellbench/downloads

  notebook:
    <<: *cellbench
    profiles: [notebook]
    command: [notebook]
    environment:
      CELLBENCH_MIRROR: ${CELLBENCH_MIRROR:-}
      JUPYTER_PORT: ${JUPYTER_PORT:-8888}
    ports: ["127.0.0.1:${JUPYTER_PORT:-8888}:${JUPYTER_PORT:-8888}"]
    volumes:
      - .:/project:ro
      - ./notebooks:/project/notebooks
      - ./results:/project/results
      - ./results:/results:ro
      - downloads:/var/cache/cellbench/downloads
      - *mirrors

  saturatr:
    <<: *cellbench
    profiles: [record]
    build:
      context: .
      dockerfile: containers/saturatr.Dockerfile
      network: host
      args:
        BASE_IMAGE: ${BASE_IMAGE:-debian:12-slim}
    network_mode: host # the machine's own interfaces, with no bridge or NAT in the way
    environment:
      SATURATR_TOKEN: ${SATURATR_TOKEN:-}
    volumes:
      - ./results:/results

  scheduler:
    <<: *dask
    command: [scheduler, --no-dashboard]

  worker:
    <<: *dask
    command: [worker, "scheduler:8786", --nthreads, "1", --no-dashboard]
    depends_on: [scheduler]

  sweep: # like `experiment`, but it can reach the scheduler
    <<: *cellbench
    profiles: [cluster]
    networks: [cluster]
    volumes: *project-volumes
    command: [run, "${EXPERIMENT:-experiments/default.toml}", --scheduler, "scheduler:8786"]

networks:
  # Whoever reaches a scheduler can run any code on its workers: no route out, no published port.
  cluster:
    internal: true

volumes:
  downloads:
