# GRAFANA_ADMIN_PASSWORD=... docker compose -f deploy/compose.yaml --profile demo up --build
# With NEXTPICK_API_TOKEN set too, the workers serve the HTTP API.
name: nextpick

x-nextpick: &nextpick
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    NEXTPICK_BROKERS: kafka:19092
    NEXTPICK_API_PORT: ${NEXTPICK_API_TOKEN:+8080}
    NEXTPICK_API_TOKEN: ${NEXTPICK_API_TOKEN:-}
    NEXTPICK_SHADOW: cll
    NEXTPICK_SHADOW_SHARE: "0.25"
  depends_on:
    kafka:
      condition: service_healthy

services:
  kafka:
    image: apache/kafka:4.1.2
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:19092"]
      interval: 10s
      timeout: 15s
      retries: 12
    restart: unless-stopped

  # Each has a name of its own, so that Prometheus misses one that stops. To add a worker, give it a
  # service and a volume here, and a target in prometheus/prometheus.yml.
  worker1: &worker
    <<: *nextpick
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["worker1:/data"]
    stop_grace_period: 40s
    restart: unless-stopped

  worker2:
    <<: *worker
    ports: ["127.0.0.1:8081:8080"]
    volumes: ["worker2:/data"]

  traffic:
    <<: *nextpick
    profiles: [demo]
    entrypoint: [sh, -c]
    # Synthetic users: about 60 events a second, for more than two hours.
    command:
      - nextpick sample --users 100 --events 500000 > /tmp/synthetic.jsonl &&
        exec nextpick publish /tmp/synthetic.jsonl --speed 1000
    healthcheck:
      disable: true

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:11.6.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_ADMIN_PASSWORD:?choose a password for the admin of Grafana}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

volumes:
  kafka:
  worker1:
  worker2:
  prometheus:
  grafana:
