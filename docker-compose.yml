# Put your studies in ./studies. Put CIVICFLOW_PASSWORD, POSTGRES_PASSWORD and any other setting or secret in .env.
# See docs/operations.md.

x-environment: &environment
  CIVICFLOW_DATABASE_URL: postgresql://civicflow@postgres/civicflow
  PGPASSWORD: ${POSTGRES_PASSWORD:?Choose a POSTGRES_PASSWORD in .env}
  CIVICFLOW_PASSWORD: ${CIVICFLOW_PASSWORD:?Choose a CIVICFLOW_PASSWORD in .env}

x-civicflow: &civicflow
  build: .
  env_file: .env
  init: true
  restart: unless-stopped
  stop_grace_period: 45s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-postgres: &postgres
  image: postgres:17
  user: postgres
  restart: unless-stopped
  environment:
    POSTGRES_USER: civicflow
    POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Choose a POSTGRES_PASSWORD in .env}
  healthcheck:
    test: [CMD, pg_isready, --host, 127.0.0.1, --username, civicflow]
    interval: 5s
    retries: 12

services:
  postgres:
    <<: *postgres
    volumes: ["records:/var/lib/postgresql/data"]

  prefect-postgres: # Prefect's own lists of runs and logs. No record is lost with it.
    <<: *postgres
    volumes: ["prefect-history:/var/lib/postgresql/data"]

  server:
    <<: *civicflow
    command: [serve, --host, 0.0.0.0, --no-worker]
    environment:
      <<: *environment
      CIVICFLOW_PREFECT_DATABASE_URL: postgresql://civicflow@prefect-postgres/civicflow
    ports: ["127.0.0.1:4200:4200", "127.0.0.1:4201:4201"]
    volumes: ["prefect:/data", "./studies:/studies:ro"]
    depends_on:
      postgres: { condition: service_healthy }
      prefect-postgres: { condition: service_healthy }
    healthcheck: # The reports' port opens once the studies are deployed.
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 4201))"]
      interval: 5s
      start_period: 90s

  worker: # docker compose up --scale worker=3
    <<: *civicflow
    command: [worker]
    shm_size: 1gb
    environment:
      <<: *environment
      PREFECT_API_URL: http://server:4200/api
    depends_on:
      server: { condition: service_healthy }
    healthcheck:
      test: [CMD, python, -c, "import os, urllib.request as r; r.urlopen(os.environ['PREFECT_API_URL'] + '/health')"]
      interval: 30s

volumes:
  records:
  prefect:
  prefect-history:
