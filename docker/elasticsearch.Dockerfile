# One Elasticsearch node with the Learning to Rank plugin. It has no security: publish it on loopback only.
FROM elasticsearch:9.3.2 AS stock
ENV discovery.type=single-node \
    xpack.security.enabled=false \
    cluster.routing.allocation.disk.threshold_enabled=false \
    ES_JAVA_OPTS="-Xms1g -Xmx1g"

FROM stock
# A URL, or a file in the build context. The plugin's version must equal the server's.
ARG PLUGIN=https://github.com/o19s/elasticsearch-learning-to-rank/releases/download/v1.5.13-es9.3.2/ltr-plugin-v1.5.13-es9.3.2.zip
ADD --chown=1000:0 ${PLUGIN} /tmp/plugin.zip
RUN bin/elasticsearch-plugin install --batch file:///tmp/plugin.zip && rm /tmp/plugin.zip
