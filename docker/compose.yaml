# One daemon on one GPU: docker compose -f docker/compose.yaml up
name: tensord

services:
  tensord:
    build: {context: .., dockerfile: docker/Dockerfile, target: cuda}
    image: tensord
    pull_policy: build
    # There are no keys, so only the host's loopback is published. Change both or neither.
    command: [--no-auth]
    ports: ["127.0.0.1:8642:8642"]
    volumes: ["state:/var/lib/tensord", "cache:/var/cache/tensord"]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]
    restart: unless-stopped
    stop_grace_period: 10m # to finish requests and save the sessions
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  state:
  cache:
