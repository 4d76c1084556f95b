"""Which of DataHub's events matter, and the Actions pipeline that forwards them. Standard library only."""

import json
from collections.abc import Mapping
from typing import Any

CHANGE_LOG = "MetadataChangeLogEvent_v1"
ENTITY_CHANGE = "EntityChangeEvent_v1"
MAX_BODY_BYTES = 1_000_000
ROUTE = "/webhooks/datahub"
SECRET_VARIABLE = "ROOTCASE_WEBHOOK_SECRET"

ASPECTS = (
    "assertionRunEvent",
    "dataProcessInstanceRunEvent",
    "schemaMetadata",
    "incidentInfo",
    "operation",
    # These raise no alarm. They tell an embedded catalog what an assertion or a run is.
    "assertionInfo",
    "dataProcessInstanceProperties",
    "dataProcessInstanceRelationships",
)
CATEGORIES = ("RUN", "TECHNICAL_SCHEMA")

DEFAULT_URL = "${ROOTCASE_WEBHOOK_URL:-http://localhost:8000/webhooks/datahub}"
DEFAULT_BOOTSTRAP = "${KAFKA_BOOTSTRAP_SERVER:-localhost:9092}"
DEFAULT_SCHEMA_REGISTRY = "${SCHEMA_REGISTRY_URL:-http://localhost:8080/schema-registry/api/}"


def is_relevant(event_type: object, event: Mapping[str, Any]) -> bool:
    if event_type == CHANGE_LOG:
        return event.get("aspectName") in ASPECTS
    return event_type == ENTITY_CHANGE and event.get("category") in CATEGORIES


def webhook_url(url: str) -> str:
    """The route, given either it or the server's address."""
    return url.rstrip("/").removesuffix(ROUTE) + ROUTE


def pipeline_file(
    url: str = DEFAULT_URL,
    *,
    bootstrap: str = DEFAULT_BOOTSTRAP,
    schema_registry_url: str = DEFAULT_SCHEMA_REGISTRY,
    name: str = "rootcase",
) -> str:
    """The YAML for `datahub actions -c`. `url` is where `rootcase serve` answers. It holds no secret."""
    aspects = "".join(f"\n                - {aspect}" for aspect in ASPECTS)
    return f"""\
# Forwards DataHub's events to Rootcase. With {SECRET_VARIABLE} set as it is for `rootcase serve`:
#   pip install '.[actions]'    # in a checkout of Rootcase
#   datahub actions -c datahub-action.yml

# Also the Kafka consumer group, so each Rootcase server needs a name of its own.
name: {json.dumps(name)}
source:
  type: kafka
  config:
    connection:
      bootstrap: {json.dumps(bootstrap)}
      schema_registry_url: {json.dumps(schema_registry_url)}
      consumer_config:
        # Kafka gives an event this long, which must be more than `retry_seconds` below.
        max.poll.interval.ms: "3600000"
    topic_routes:
      mcl: ${{METADATA_CHANGE_LOG_VERSIONED_TOPIC_NAME:-MetadataChangeLog_Versioned_v1}}
      # The results of assertions and of pipeline runs, and operations, are on this topic.
      mcl_timeseries: ${{METADATA_CHANGE_LOG_TIMESERIES_TOPIC_NAME:-MetadataChangeLog_Timeseries_v1}}
      pe: ${{PLATFORM_EVENT_TOPIC_NAME:-PlatformEvent_v1}}
filters:
  - type: event_type
    config:
      filter:
        {CHANGE_LOG}:
          event:
            - aspectName:{aspects}
        {ENTITY_CHANGE}:
          event:
            - category: [{", ".join(CATEGORIES)}]
action:
  type: rootcase
  config:
    url: {json.dumps(url)}
    retry_seconds: 3300
options:
  # The action does the retrying. If it gives up, stop before the event, so that a restart sends it.
  retry_count: 0
  failure_mode: THROW
"""
