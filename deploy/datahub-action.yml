# Forwards DataHub's events to Rootcase. With ROOTCASE_WEBHOOK_SECRET set as it is for `rootcase serve`:
#   pip install '.[actions]'    # in a checkout of Rootcase
#   datahub actions -c datahub-action.yml

# Also the Kafka consumer group, so each Rootcase server needs a name of its own.
name: "rootcase"
source:
  type: kafka
  config:
    connection:
      bootstrap: "${KAFKA_BOOTSTRAP_SERVER:-localhost:9092}"
      schema_registry_url: "${SCHEMA_REGISTRY_URL:-http://localhost:8080/schema-registry/api/}"
      consumer_config:
        # Kafka gives an event this long, which must be more than `retry_seconds` below.
        max.poll.interval.ms: "3600000"
    topic_routes:
      mcl: ${METADATA_CHANGE_LOG_VERSIONED_TOPIC_NAME:-MetadataChangeLog_Versioned_v1}
      # The results of assertions and of pipeline runs, and operations, are on this topic.
      mcl_timeseries: ${METADATA_CHANGE_LOG_TIMESERIES_TOPIC_NAME:-MetadataChangeLog_Timeseries_v1}
      pe: ${PLATFORM_EVENT_TOPIC_NAME:-PlatformEvent_v1}
filters:
  - type: event_type
    config:
      filter:
        MetadataChangeLogEvent_v1:
          event:
            - aspectName:
                - assertionRunEvent
                - dataProcessInstanceRunEvent
                - schemaMetadata
                - incidentInfo
                - operation
                - assertionInfo
                - dataProcessInstanceProperties
                - dataProcessInstanceRelationships
        EntityChangeEvent_v1:
          event:
            - category: [RUN, TECHNICAL_SCHEMA]
action:
  type: rootcase
  config:
    url: "${ROOTCASE_WEBHOOK_URL:-http://localhost:8000/webhooks/datahub}"
    retry_seconds: 3300
options:
  # The action does the retrying. If it gives up, stop before the event, so that a restart sends it.
  retry_count: 0
  failure_mode: THROW
