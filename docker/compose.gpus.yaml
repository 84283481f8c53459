# A daemon on each of two GPUs, behind the balancer: docker compose -f docker/compose.gpus.yaml up
# A further GPU needs a service, its two volumes, and an address at the end of the balancer's command.
name: tensord

x-confined: &confined
  pull_policy: build
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-daemon: &daemon
  <<: *confined
  build: {context: .., dockerfile: docker/Dockerfile, target: cuda}
  command: [--no-auth]
  stop_grace_period: 10m # to finish requests and save the sessions

services:
  balancer:
    <<: *confined
    build: {context: .., dockerfile: docker/Dockerfile, target: balancer}
    command: [--listen, "0.0.0.0:8642", "tensord-0:8642", "tensord-1:8642"]
    # The daemons have no keys, so only the host's loopback is published. Change both or neither.
    ports: ["127.0.0.1:8642:8642"]
    stop_grace_period: 30s

  tensord-0:
    <<: *daemon
    volumes: ["state-0:/var/lib/tensord", "cache-0:/var/cache/tensord"]
    deploy: {resources: {reservations: {devices: [{driver: nvidia, device_ids: ["0"], capabilities: [gpu]}]}}}

  tensord-1:
    <<: *daemon
    volumes: ["state-1:/var/lib/tensord", "cache-1:/var/cache/tensord"]
    deploy: {resources: {reservations: {devices: [{driver: nvidia, device_ids: ["1"], capabilities: [gpu]}]}}}

volumes:
  state-0:
  state-1:
  cache-0:
  cache-1:
