FROM python:3.13-slim
RUN apt-get update && apt-get install -y --no-install-recommends libseccomp2 && rm -rf /var/lib/apt/lists/*
COPY pyproject.toml README.md LICENSE /opt/shadowlane/
COPY src /opt/shadowlane/src
RUN pip install --no-cache-dir "/opt/shadowlane[postgres,redact,ui]" fastapi uvicorn && useradd --create-home app
COPY examples/production/*.py examples/production/shadowlane.toml /app/
WORKDIR /app
USER app
