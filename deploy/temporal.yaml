# Temporal's dynamic configuration, for docker-compose.yml.
# Rootcase registers its search attributes as it starts, and uses them at once.
system.forceSearchAttributesCacheRefreshOnRead:
  - value: true
