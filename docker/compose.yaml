# MLflow on PostgreSQL, and a Dask cluster. Neither MLflow nor Dask asks for a password, so ports bind to loopback.
name: eigenleak

x-eigenleak: &eigenleak
  build: {context: .., dockerfile: docker/Dockerfile}
  init: true
  restart: unless-stopped

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    command: postgres -c listen_addresses=0.0.0.0 -c port=5432
    environment:
      POSTGRES_USER: eigenleak
      POSTGRES_DB: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    ports: ["127.0.0.1:5432:5432"]
    volumes:
      - database:/var/lib/postgresql/data
      - ./init.sql:/docker-entrypoint-initdb.d/init.sql:ro
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username eigenleak
      interval: 2s
      retries: 30

  # An SSH tunnel may arrive under any port, which is part of the host that MLflow checks.
  mlflow:
    <<: *eigenleak
    command: >-
      mlflow server --host 0.0.0.0 --port 5000 --workers 1
      --backend-store-uri postgresql+psycopg2://eigenleak@postgres:5432/mlflow
      --artifacts-destination /artefacts
      --allowed-hosts mlflow,mlflow:*,localhost,localhost:*,127.0.0.1,127.0.0.1:*
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:5000:5000"]
    volumes: [artefacts:/artefacts]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:5000/health')"]
      interval: 5s
      retries: 30
    depends_on:
      postgres: {condition: service_healthy}

  scheduler:
    <<: *eigenleak
    command: dask scheduler --host 0.0.0.0 --port 8786 --no-dashboard --dashboard-address 127.0.0.1:0
    ports: ["127.0.0.1:8786:8786"]

  # A worker runs one task at a time. eigenleak sizes its own chunks, so Dask's memory limit is off.
  worker:
    <<: *eigenleak
    command: dask worker tcp://scheduler:8786 --nthreads 1 --memory-limit 0 --no-dashboard --dashboard-address 127.0.0.1:0
    deploy: {replicas: 2}
    depends_on: [scheduler]

  gpu-worker:
    <<: *eigenleak
    profiles: [gpu]
    command: >-
      dask worker tcp://scheduler:8786 --nthreads 1 --memory-limit 0 --no-dashboard --dashboard-address 127.0.0.1:0
      --resources GPU=1
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]
    depends_on: [scheduler]

volumes:
  database:
  artefacts:
