# From the repository's root: docker build --file deploy/Dockerfile --tag posterity:0.1.0 .
FROM python:3.12-slim AS build
COPY . /source
RUN pip wheel --no-deps --wheel-dir /wheels /source

FROM python:3.12-slim
COPY deploy/requirements.txt /tmp/
RUN pip install --no-cache-dir --requirement /tmp/requirements.txt
RUN --mount=from=build,source=/wheels,target=/wheels \
    pip install --no-cache-dir --no-index "$(echo /wheels/*.whl)[postgresql,s3]"

RUN useradd --create-home --uid 1000 posterity
USER 1000
WORKDIR /home/posterity

# Posterity sets these itself, but `ray start` and `mlflow server` run without it. A Ray head that
# finds no bootstrap file asks the clouds' metadata services where it is.
ENV MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI="" \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:0
RUN echo '{}' > ray_bootstrap_config.yaml

EXPOSE 8000
HEALTHCHECK --start-period=3m --timeout=10s \
    CMD ["python", "-c", "import httpx; httpx.get('http://127.0.0.1:8000/readyz', trust_env=False).raise_for_status()"]
CMD ["posterity", "serve", "--host", "0.0.0.0", "--port", "8000"]
