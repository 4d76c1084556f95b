# Rootcase beside one dbt project, with Temporal on PostgreSQL and Jaeger. See docs/operating.md.
name: rootcase

x-rootcase: &rootcase
  build:
    context: .
    dockerfile: deploy/Dockerfile
    args:
      UID: ${ROOTCASE_UID:-1000}
  stop_grace_period: 40s  # Longer than ROOTCASE_SHUTDOWN_SECONDS.
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-project: &project
  <<: *rootcase
  environment:
    ROOTCASE_HOME: /var/lib/rootcase
    DBT_PROFILES_DIR: /profiles
    TEMPORAL_ADDRESS: temporal:7233
    OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318
    OTEL_METRICS_EXPORTER: none  # Jaeger takes only traces.
    # A name with no value is passed on from the shell or from .env, if it is set there.
    ROOTCASE_WEBHOOK_SECRET:
    ROOTCASE_API_TOKEN: ${ROOTCASE_API_TOKEN:?set it to a new secret, as from `openssl rand -hex 24`}
    ROOTCASE_STORE_URL:
    ROOTCASE_PAYLOAD_KEYS:
    ROOTCASE_LOG_FORMAT:
    DATAHUB_GMS_URL:
    DATAHUB_GMS_TOKEN:
    ROOTCASE_DATAHUB_UI_URL:
    ANTHROPIC_API_KEY:
    ANTHROPIC_BASE_URL:
    ROOTCASE_GITHUB_REPO:
    GITHUB_TOKEN:
    GITHUB_APP_ID:
    GITHUB_APP_PRIVATE_KEY:
    GITHUB_API_URL:
    SLACK_BOT_TOKEN:
    SLACK_APP_TOKEN:
    SLACK_SIGNING_SECRET:
    ROOTCASE_SLACK_CHANNEL:
    ROOTCASE_ALERT_URL:
    ROOTCASE_ALERT_SECRET:
    ROOTCASE_PAGERDUTY_KEY:
    ROOTCASE_PAGERDUTY_URL:
    ROOTCASE_TEAMS_URL:
    ROOTCASE_CONSOLE_URL:
    DBT_TARGET:
  volumes:
    - home:/var/lib/rootcase
    - type: bind
      source: ${ROOTCASE_PROJECT:?set it to the folder of your dbt project}
      target: /project
      read_only: true
      bind: {create_host_path: false}
    - type: bind
      source: ${ROOTCASE_PROFILES_DIR:-${ROOTCASE_PROJECT}}
      target: /profiles
      read_only: true
      bind: {create_host_path: false}
  # The quickstart publishes DataHub on the host. Going that way, these two also start without it.
  extra_hosts: ["host.docker.internal:host-gateway"]
  depends_on:
    temporal-namespace: {condition: service_completed_successfully}
    jaeger: {condition: service_started}

x-admin-tools: &admin-tools
  image: temporalio/admin-tools:1.30.1
  entrypoint: [/bin/sh, -euc]
  restart: on-failure:5

x-health: &health
  interval: 10s
  timeout: 5s
  retries: 12
  start_period: 60s

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: &database-password ${TEMPORAL_DB_PASSWORD:?set it to a new password, as from `openssl rand -hex 24`}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *health
      # Over TCP, because the image's first start runs a short-lived server on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, temporal]

  temporal-schema:
    <<: *admin-tools
    environment:
      SQL_PASSWORD: *database-password
    command:
      - |
        prepare() {
          tool="temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u temporal --db $$1"
          $$tool create
          $$tool setup-schema -v 0.0
          $$tool update-schema -d "/etc/temporal/schema/postgresql/v12/$$2/versioned"
        }
        prepare temporal temporal
        prepare temporal_visibility visibility
    depends_on:
      postgres: {condition: service_healthy}

  temporal:
    image: temporalio/server:1.30.1
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: *database-password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/config/dynamicconfig/rootcase.yaml
    volumes: ["./deploy/temporal.yaml:/etc/temporal/config/dynamicconfig/rootcase.yaml:ro"]
    ports: ["127.0.0.1:7233:7233"]
    healthcheck:
      <<: *health
      test: [CMD, nc, -z, localhost, "7233"]
    depends_on:
      temporal-schema: {condition: service_completed_successfully}

  temporal-namespace:
    <<: *admin-tools
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    command:
      - |
        for attempt in $$(seq 30); do
          temporal operator namespace describe --namespace default && exit
          temporal operator namespace create --namespace default --retention 720h || sleep 2
        done
        exit 1
    depends_on:
      temporal: {condition: service_healthy}

  temporal-ui:
    image: temporalio/ui:2.34.0
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports: ["127.0.0.1:8233:8080"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/"]
    depends_on:
      temporal: {condition: service_healthy}

  jaeger:
    image: cr.jaegertracing.io/jaegertracing/jaeger:2.15.0
    restart: unless-stopped
    ports: ["127.0.0.1:16686:16686"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:16686/"]

  worker:
    <<: *project
    command: [python, -m, rootcase.worker, --probe-port, "8000"]
    healthcheck: &ready
      <<: *health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]

  server:
    <<: *project
    command: [rootcase, serve, --host, 0.0.0.0, --port, "8000"]
    ports: ["127.0.0.1:${ROOTCASE_PORT:-8000}:8000"]
    healthcheck: *ready

  action:
    <<: *rootcase
    profiles: [datahub]
    command: [datahub-actions, actions, run, -c, /etc/rootcase/datahub-action.yml]
    environment:
      KAFKA_BOOTSTRAP_SERVER: broker:29092
      SCHEMA_REGISTRY_URL: http://datahub-gms:8080/schema-registry/api/
      ROOTCASE_WEBHOOK_URL: http://server:8000/webhooks/datahub
      ROOTCASE_WEBHOOK_SECRET:
    volumes: ["./deploy/datahub-action.yml:/etc/rootcase/datahub-action.yml:ro"]
    networks: [default, datahub]
    depends_on:
      server: {condition: service_healthy}

networks:
  datahub:
    name: datahub_network
    external: true

volumes:
  home:
  postgres:
