# The gateway. Build it from the repository's root, and mount a project at /project:
#   docker build -f docker/gateway.Dockerfile -t esltr-gateway .
FROM python:3.14-slim
COPY pyproject.toml README.md LICENSE /src/
COPY esltr /src/esltr
COPY featuresets /src/featuresets
COPY docker /src/docker
RUN pip install --no-cache-dir /src && rm -r /src
USER 1000:1000
WORKDIR /project
EXPOSE 8080
HEALTHCHECK CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:8080/healthz')"]
ENTRYPOINT ["esltr", "serve", "--host", "0.0.0.0", "--port", "8080"]
