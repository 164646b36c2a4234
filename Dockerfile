FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install -y --no-install-recommends chromium-driver chromium-headless-shell \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /source
COPY pyproject.toml requirements.txt README.md LICENSE ./
COPY civicflow civicflow
RUN pip install --no-cache-dir --constraint requirements.txt .

RUN useradd --create-home --uid 1000 civicflow && install -d -o civicflow -m 700 /data /studies
USER civicflow
# Chromium's own sandbox needs privileges that a container should not have.
ENV CIVICFLOW_HOME=/data CIVICFLOW_OUT=/data/out CIVICFLOW_CHROME_SANDBOX=false PYTHONUNBUFFERED=1
WORKDIR /studies
ENTRYPOINT ["civicflow"]
