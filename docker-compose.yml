# docker compose up                          the default experiment, into results/
# EXPERIMENT=my.toml docker compose up       another one, from this folder
# docker compose up notebook                 JupyterLab; open the link that it prints
# docker compose run --rm fetch              download the trace library; runs have no network
# docker compose run --rm experiment ARGS    any cellbench command
# docker compose run --rm saturatr ARGS      record a link: "server", or "client HOST"
# docs/clusters.md shows the services of the profile `cluster`.

x-confined: &confined
  pull_policy: build
  init: true
  cap_drop: [ALL]
  cap_add: [SETUID, SETGID] # only to become the owner of results/
  security_opt: ["no-new-privileges:true"]

x-cellbench: &cellbench
  <<: *confined
  platform: linux/amd64 # on Arm, Docker translates it, and the guest then runs inside QEMU
  build:
    context: .
    dockerfile: containers/Dockerfile
    network: host
    args:
      BASE_IMAGE: ${BASE_IMAGE:-debian:12-slim}
      CELLBENCH_DEBIAN_MIRROR: ${CELLBENCH_DEBIAN_MIRROR:-}
      CELLBENCH_KERNEL_MIRROR: ${CELLBENCH_KERNEL_MIRROR:-}
  environment: &settings
    EXPERIMENT: ${EXPERIMENT:-}
    CELLBENCH_DEBIAN_MIRROR: ${CELLBENCH_DEBIAN_MIRROR:-}
    CELLBENCH_GUEST: ${CELLBENCH_GUEST:-}
    CELLBENCH_MIRROR: ${CELLBENCH_MIRROR:-}
    CELLBENCH_MIRROR_FOLDER: ${CELLBENCH_MIRROR_FOLDER:-}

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
    volumes: &project-volumes # z labels a folder so that SELinux lets containers use it
      - &project .:/project:ro,z
      - &results ./results:/project/results:z
      - &owner ./results:/results:ro,z
      - &downloads downloads:/var/cache/cellbench/downloads
      - &mirror ${CELLBENCH_MIRROR_FOLDER:-./traces}:/mirrors:ro,z

  fetch:
    <<: *cellbench
    profiles: [fetch]
    network_mode: host # so that a mirror on this machine can be reached
    command: [trace, fetch, all]
    volumes: [*project, *owner, *downloads, *mirror]

  notebook:
    <<: *cellbench
    profiles: [notebook]
    command: [notebook]
    environment:
      <<: *settings
      JUPYTER_PORT: ${JUPYTER_PORT:-8888}
    ports: ["127.0.0.1:${JUPYTER_PORT:-8888}:${JUPYTER_PORT:-8888}"]
    volumes: [*project, "./notebooks:/project/notebooks:z", *results, *owner, *downloads, *mirror]

  saturatr:
    <<: *confined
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
      - ./results:/results:z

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
