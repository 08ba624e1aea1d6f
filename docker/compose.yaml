# Elasticsearch with the plugin, and the gateway in front of it, both on loopback.
#   docker compose -f docker/compose.yaml up -d elasticsearch
#   esltr run -C my-project                  # with `cluster: http://127.0.0.1:9200`
#   PROJECT=$PWD/my-project OWNER=$(id -u):$(id -g) docker compose -f docker/compose.yaml up -d
name: esltr
services:
  elasticsearch:
    build: {context: ., dockerfile: elasticsearch.Dockerfile}
    ports: ["127.0.0.1:9200:9200", "127.0.0.1:8080:8080"]
    volumes: ["data:/usr/share/elasticsearch/data"]
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9200/_cluster/health?wait_for_status=yellow"]
      interval: 5s
      retries: 40
  gateway:
    build: {context: .., dockerfile: docker/gateway.Dockerfile}
    # Sharing the engine's network makes the project's cluster URL right inside the container too.
    network_mode: service:elasticsearch
    user: ${OWNER:-1000:1000}
    volumes: ["${PROJECT:-../esltr-demo}:/project"]
    depends_on:
      elasticsearch: {condition: service_healthy}
volumes:
  data:
