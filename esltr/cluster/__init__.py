"""One client for Elasticsearch and OpenSearch, and the plugin's store."""
