# Set POSTGRES_PASSWORD and ADAPTSENSE_API_KEY, in the environment or in .env, then: docker compose up --build
x-adaptsense: &adaptsense
  build: .
  init: true
  stop_grace_period: 30s
  environment:
    ADAPTSENSE_DATABASE_URL: postgresql://adaptsense@database/adaptsense
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    ADAPTSENSE_API_KEY: ${ADAPTSENSE_API_KEY:?choose the first admin key}
    ADAPTSENSE_JARS: /weka_jars
  volumes:
    - ./weka_jars:/weka_jars:ro

services:
  database:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: adaptsense
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, adaptsense]
      interval: 2s
      retries: 30

  migrate:
    <<: *adaptsense
    command: [migrate]
    depends_on:
      database:
        condition: service_healthy

  api:
    <<: *adaptsense
    command: [serve, --no-worker, --host, 0.0.0.0]
    restart: unless-stopped
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health/ready')"]
      interval: 15s
      start_period: 30s
    depends_on: &migrated
      migrate:
        condition: service_completed_successfully

  worker:
    <<: *adaptsense
    command: [worker]
    restart: unless-stopped
    deploy:
      replicas: 2
    depends_on: *migrated

volumes:
  database:
