# From the repository's root: docker build -f deploy/Dockerfile -t nextpick .
FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/nextpick && /opt/nextpick/bin/pip install --no-cache-dir "/source[registry]"

FROM python:3.11-slim
COPY --from=build /opt/nextpick /opt/nextpick
RUN useradd --uid 10001 --no-log-init nextpick && install -d -o nextpick /data
USER 10001
WORKDIR /data
ENV PATH=/opt/nextpick/bin:$PATH \
    NUMBA_CACHE_DIR=/data/compiled \
    NEXTPICK_DATA_DIR=/data/worker \
    NEXTPICK_API_HOST=0.0.0.0 \
    NEXTPICK_HTTP_HOST=0.0.0.0 \
    NEXTPICK_HTTP_PORT=9464
RUN python -m nextpick.models.warmup
# No VOLUME: an anonymous one would keep users' data after its container is gone.
EXPOSE 8080 9464
HEALTHCHECK --interval=15s --timeout=5s --start-period=180s CMD ["python", "-c", \
    "import os, urllib.request as r; r.urlopen(f'http://127.0.0.1:{os.environ[\"NEXTPICK_HTTP_PORT\"]}/healthz', timeout=4)"]
ENTRYPOINT ["nextpick"]
CMD ["worker"]
