# DataHub aspects, as its Snowflake and Looker sources write them.
# `@-6h` is the time six hours before the demo starts. `at` is when the aspects were written.
shared:
  - &text {type: {com.linkedin.schema.StringType: {}}}
  - &number {type: {com.linkedin.schema.NumberType: {}}}
  - &time {type: {com.linkedin.schema.TimeType: {}}}
  - &schemaless {com.linkedin.schema.OtherSchema: {rawSchema: ""}}
entities:
  - urn: urn:li:structuredProperty:freshness_sla
    at: "@-90d"
    aspects:
      propertyDefinition:
        qualifiedName: freshness_sla
        displayName: Freshness SLA
        valueType: urn:li:dataType:datahub.string
        entityTypes: ["urn:li:entityType:datahub.dataset"]

  - urn: urn:li:dataset:(urn:li:dataPlatform:snowflake,mobility.raw.trips,PROD)
    at: "@-60d"
    aspects:
      datasetProperties: {name: trips}
      structuredProperties:
        properties: [{propertyUrn: "urn:li:structuredProperty:freshness_sla", values: [{string: 1h}]}]
      ownership: {owners: [{owner: "urn:li:corpGroup:dispatch", type: TECHNICAL_OWNER}]}
      schemaMetadata:
        schemaName: mobility.raw.trips
        platform: urn:li:dataPlatform:snowflake
        version: 0
        hash: ""
        platformSchema: *schemaless
        fields:
          - {fieldPath: trip_id, nativeDataType: bigint, type: *number}
          - {fieldPath: zone_id, nativeDataType: bigint, type: *number}
          - {fieldPath: fare, nativeDataType: numeric, type: *number}
          - {fieldPath: ended_at, nativeDataType: timestamp, type: *time}

  - urn: urn:li:dataset:(urn:li:dataPlatform:snowflake,mobility.marts.zone_demand,PROD)
    at: "@-60d"
    aspects:
      datasetProperties: {name: zone_demand}
      ownership: {owners: [{owner: "urn:li:corpGroup:analytics", type: TECHNICAL_OWNER}]}
      schemaMetadata:
        schemaName: mobility.marts.zone_demand
        platform: urn:li:dataPlatform:snowflake
        version: 0
        hash: ""
        platformSchema: *schemaless
        fields:
          - {fieldPath: zone_id, nativeDataType: bigint, type: *number}
          - {fieldPath: trips, nativeDataType: bigint, type: *number}
      upstreamLineage:
        upstreams:
          - dataset: urn:li:dataset:(urn:li:dataPlatform:snowflake,mobility.raw.trips,PROD)
            type: TRANSFORMED

  - urn: urn:li:dataset:(urn:li:dataPlatform:snowflake,mobility.raw.driver_shifts,PROD)
    at: "@-60d"
    aspects:
      datasetProperties: {name: driver_shifts}
      structuredProperties:
        properties: [{propertyUrn: "urn:li:structuredProperty:freshness_sla", values: [{string: 1h}]}]
      ownership: {owners: [{owner: "urn:li:corpGroup:dispatch", type: TECHNICAL_OWNER}]}
      schemaMetadata:
        schemaName: mobility.raw.driver_shifts
        platform: urn:li:dataPlatform:snowflake
        version: 0
        hash: ""
        platformSchema: *schemaless
        fields:
          - {fieldPath: driver_id, nativeDataType: bigint, type: *number}
          - {fieldPath: started_at, nativeDataType: timestamp, type: *time}

  - urn: urn:li:dashboard:(looker,live_operations)
    at: "@-60d"
    aspects:
      ownership: {owners: [{owner: "urn:li:corpGroup:operations", type: TECHNICAL_OWNER}]}
      dashboardInfo:
        title: Live operations
        description: Demand by zone, for dispatchers.
        lastModified: {}
        datasets: ["urn:li:dataset:(urn:li:dataPlatform:snowflake,mobility.marts.zone_demand,PROD)"]

  # Fault: the feed wrote every half hour, and stopped six hours ago.
  - urn: urn:li:dataset:(urn:li:dataPlatform:snowflake,mobility.raw.trips,PROD)
    at: "@-6h"
    repeat: {times: 96, every: 30m}
    aspects:
      operation:
        timestampMillis: "@-6h"
        lastUpdatedTimestamp: "@-6h"
        operationType: INSERT
        numAffectedRows: 1800

  # The control has the same SLA, and keeps it.
  - urn: urn:li:dataset:(urn:li:dataPlatform:snowflake,mobility.raw.driver_shifts,PROD)
    at: "@-5m"
    repeat: {times: 96, every: 30m}
    aspects:
      operation:
        timestampMillis: "@-5m"
        lastUpdatedTimestamp: "@-5m"
        operationType: INSERT
        numAffectedRows: 40
