# Posterity, MLflow on PostgreSQL, Prometheus and Grafana on one machine. See docs/deployment.md.
name: posterity

x-image: &image
  build: {context: .., dockerfile: deploy/Dockerfile}
  init: true
  cap_drop: [ALL]
  restart: unless-stopped

services:
  posterity:
    <<: *image
    environment:
      POSTERITY_TOKEN: ${POSTERITY_TOKEN:?set it to the token for changes}
      POSTERITY_READ_TOKEN: ${POSTERITY_READ_TOKEN:?set it to the token for reading}
      POSTERITY_REPLICAS: ${POSTERITY_REPLICAS:-2}
      POSTERITY_ALLOWED_SOURCES: ${POSTERITY_ALLOWED_SOURCES:-}
      MLFLOW_TRACKING_URI: http://mlflow:5000
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["posterity:/home/posterity"] # Compiled kernels. All else is in MLflow.
    shm_size: 1gb # For Ray's object store.
    stop_grace_period: 1m
    depends_on:
      mlflow: {condition: service_healthy}

  mlflow:
    <<: *image
    command:
      - mlflow
      - server
      - --host=0.0.0.0
      - --port=5000
      - --workers=2
      - --artifacts-destination=artifacts
      - --uvicorn-opts=--no-access-log # The models are listed every second.
    environment:
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg://mlflow@postgres:5432/mlflow
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a password for MLflow's database}
      MLFLOW_SERVER_ALLOWED_HOSTS: mlflow:5000,localhost:5000,127.0.0.1:5000
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:5000:5000"]
    volumes: ["mlflow:/home/posterity"]
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:5000/health', trust_env=False).raise_for_status()"]
      interval: 10s
      start_period: 2m
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_DB: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a password for MLflow's database}
    volumes: ["postgres:/var/lib/postgresql/data"]
    shm_size: 256mb
    healthcheck:
      # Over TCP, which the server that sets the database up does not listen on.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, mlflow]
      interval: 5s
      start_period: 1m
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
    secrets: [posterity_read_token]
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.2.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it to a password for Grafana's admin}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/posterity.json
      # Each of these would contact another host.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
      GF_SNAPSHOTS_EXTERNAL_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

secrets:
  posterity_read_token: {environment: POSTERITY_READ_TOKEN}

volumes: {posterity: {}, mlflow: {}, postgres: {}, prometheus: {}, grafana: {}}
