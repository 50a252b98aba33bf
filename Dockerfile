# Debian, not Alpine: the Java runtime's wheel has no musl build.
FROM python:3.11-slim-bookworm

COPY pyproject.toml constraints.txt README.md LICENSE /src/
COPY service /src/service
COPY migrations /src/migrations
RUN pip install --no-cache-dir -c /src/constraints.txt /src \
    && rm -r /src \
    && useradd --uid 10001 --create-home adaptsense \
    && install -d -o adaptsense -m 700 /data

USER 10001
WORKDIR /data
ENV ADAPTSENSE_HOME=/data
EXPOSE 8000
ENTRYPOINT ["adaptsense"]
CMD ["serve", "--host", "0.0.0.0"]
