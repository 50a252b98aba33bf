# Debian, not Alpine: the Java runtime's wheel has no musl build.
FROM python:3.11-slim-bookworm AS build

COPY pyproject.toml constraints.txt README.md LICENSE /src/
COPY service /src/service
COPY migrations /src/migrations
# Libraries' own tests and Plotly's Python are never run, and only the modules that are get compiled.
RUN python -m venv --without-pip /app \
    && pip --python /app/bin/python install --no-cache-dir --no-compile -c /src/constraints.txt /src \
    && cd /app/lib/python3.11/site-packages \
    && find pandas scipy sklearn -name tests -type d -prune -exec rm -r {} + \
    && find plotly -mindepth 1 -maxdepth 1 -type d ! -name package_data -exec rm -r {} + \
    && rm -rf /app/share \
    && /app/bin/python -m compileall -q adaptsense \
    && /app/bin/python -c "import adaptsense.server.api.app, adaptsense.server.jobs.worker, adaptsense.search.forest, adaptsense.cli, \
adaptsense.online.strategies.auto, adaptsense.storage.postgres, alembic.command, jpype, uvicorn"

FROM python:3.11-slim-bookworm

COPY --from=build /app /app
RUN useradd --uid 10001 --create-home adaptsense && install -d -o adaptsense -m 700 /data

USER 10001
WORKDIR /data
ENV ADAPTSENSE_HOME=/data PATH=/app/bin:$PATH
EXPOSE 8000
ENTRYPOINT ["adaptsense"]
CMD ["serve", "--host", "0.0.0.0"]
