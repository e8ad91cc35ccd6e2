# Three nodes on one machine, at 127.0.0.1:7777 to 7779. See docs/deploy.md.
name: harness-node

x-node: &node
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    HARNESS_RUN_TOKEN: ${HARNESS_RUN_TOKEN:?set it to a long random string}
    HARNESS_NATS_TOKEN: ${HARNESS_NATS_TOKEN:?set it to another long random string}
    HARNESS_CONFIG: /etc/harness-node/config.json
    ANTHROPIC_API_KEY:
    OPENAI_API_KEY:
    GEMINI_API_KEY:
    OPENROUTER_API_KEY:
    OTEL_EXPORTER_OTLP_ENDPOINT:
  configs:
    - source: config
      target: /etc/harness-node/config.json
  restart: unless-stopped
  # Longer than drain_grace_s and the handing over of streams.
  stop_grace_period: 40s
  read_only: true
  tmpfs: ["/tmp:exec"]
  cap_drop: [ALL]
  # The last three let the node give each session namespaces of its own. See docs/sandbox.md.
  security_opt: ["no-new-privileges:true", "seccomp=unconfined", "apparmor=unconfined", "systempaths=unconfined"]
  pids_limit: 4096

services:
  a:
    <<: *node
    hostname: a
    command: serve --name a --addr :7777 --cluster-listen :6222 --cluster-advertise a:6222 --peers b:6222,c:6222
    ports: ["127.0.0.1:7777:7777"]
    volumes: ["a:/var/lib/harness-node"]
  b:
    <<: *node
    hostname: b
    command: serve --name b --addr :7777 --cluster-listen :6222 --cluster-advertise b:6222 --peers a:6222,c:6222
    ports: ["127.0.0.1:7778:7777"]
    volumes: ["b:/var/lib/harness-node"]
  c:
    <<: *node
    hostname: c
    command: serve --name c --addr :7777 --cluster-listen :6222 --cluster-advertise c:6222 --peers a:6222,b:6222
    ports: ["127.0.0.1:7779:7777"]
    volumes: ["c:/var/lib/harness-node"]

configs:
  config:
    file: config.json

volumes:
  a:
  b:
  c:
