# DataHub aspects, as its Postgres, Snowflake, Great Expectations, Feast and MLflow sources write them.
# `@-6h` is the time six hours before the demo starts. `at` is when the aspects were written.
shared:
  - &text {type: {com.linkedin.schema.StringType: {}}}
  - &number {type: {com.linkedin.schema.NumberType: {}}}
  - &time {type: {com.linkedin.schema.TimeType: {}}}
  - &schemaless {com.linkedin.schema.OtherSchema: {rawSchema: ""}}
entities:
  - urn: urn:li:dataset:(urn:li:dataPlatform:postgres,payments.public.transactions,PROD)
    at: "@-60d"
    aspects:
      datasetProperties: {name: transactions}
      ownership: {owners: [{owner: "urn:li:corpGroup:payments", type: TECHNICAL_OWNER}]}
      schemaMetadata:
        schemaName: payments.public.transactions
        platform: urn:li:dataPlatform:postgres
        version: 0
        hash: ""
        platformSchema: *schemaless
        fields:
          - {fieldPath: transaction_id, nativeDataType: bigint, type: *number}
          - {fieldPath: card_id, nativeDataType: bigint, type: *number}
          - {fieldPath: amount, nativeDataType: numeric, type: *number}
          - {fieldPath: created_at, nativeDataType: timestamp, type: *time}

  - urn: urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.staging.stg_transactions,PROD)
    at: "@-60d"
    aspects:
      datasetProperties: {name: stg_transactions}
      ownership: {owners: [{owner: "urn:li:corpGroup:analytics", type: TECHNICAL_OWNER}]}
      schemaMetadata:
        schemaName: analytics.staging.stg_transactions
        platform: urn:li:dataPlatform:snowflake
        version: 0
        hash: ""
        platformSchema: *schemaless
        fields:
          - {fieldPath: transaction_id, nativeDataType: bigint, type: *number}
          - {fieldPath: card_id, nativeDataType: bigint, type: *number}
          - {fieldPath: amount, nativeDataType: numeric, type: *number}
          - {fieldPath: created_at, nativeDataType: timestamp, type: *time}
      upstreamLineage:
        upstreams:
          - dataset: urn:li:dataset:(urn:li:dataPlatform:postgres,payments.public.transactions,PROD)
            type: TRANSFORMED
        fineGrainedLineages:
          - upstreamType: FIELD_SET
            upstreams: ["urn:li:schemaField:(urn:li:dataset:(urn:li:dataPlatform:postgres,payments.public.transactions,PROD),card_id)"]
            downstreamType: FIELD
            downstreams: ["urn:li:schemaField:(urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.staging.stg_transactions,PROD),card_id)"]
          - upstreamType: FIELD_SET
            upstreams: ["urn:li:schemaField:(urn:li:dataset:(urn:li:dataPlatform:postgres,payments.public.transactions,PROD),amount)"]
            downstreamType: FIELD
            downstreams: ["urn:li:schemaField:(urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.staging.stg_transactions,PROD),amount)"]

  - urn: urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.features.card_activity,PROD)
    at: "@-60d"
    aspects:
      datasetProperties: {name: card_activity}
      ownership: {owners: [{owner: "urn:li:corpGroup:analytics", type: TECHNICAL_OWNER}]}
      schemaMetadata:
        schemaName: analytics.features.card_activity
        platform: urn:li:dataPlatform:snowflake
        version: 0
        hash: ""
        platformSchema: *schemaless
        fields:
          - {fieldPath: card_id, nativeDataType: bigint, type: *number}
          - {fieldPath: avg_amount_7d, nativeDataType: numeric, type: *number}
      upstreamLineage:
        upstreams:
          - dataset: urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.staging.stg_transactions,PROD)
            type: TRANSFORMED
        fineGrainedLineages:
          - upstreamType: FIELD_SET
            upstreams: ["urn:li:schemaField:(urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.staging.stg_transactions,PROD),card_id)"]
            downstreamType: FIELD
            downstreams: ["urn:li:schemaField:(urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.features.card_activity,PROD),card_id)"]
          - upstreamType: FIELD_SET
            upstreams: ["urn:li:schemaField:(urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.staging.stg_transactions,PROD),amount)"]
            downstreamType: FIELD
            downstreams: ["urn:li:schemaField:(urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.features.card_activity,PROD),avg_amount_7d)"]

  - urn: urn:li:dataset:(urn:li:dataPlatform:postgres,payments.public.merchants,PROD)
    at: "@-60d"
    aspects:
      datasetProperties: {name: merchants}
      ownership: {owners: [{owner: "urn:li:corpGroup:payments", type: TECHNICAL_OWNER}]}
      schemaMetadata:
        schemaName: payments.public.merchants
        platform: urn:li:dataPlatform:postgres
        version: 0
        hash: ""
        platformSchema: *schemaless
        fields:
          - {fieldPath: merchant_id, nativeDataType: bigint, type: *number}
          - {fieldPath: chargeback_rate, nativeDataType: numeric, type: *number}

  - urn: urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.features.merchant_risk,PROD)
    at: "@-60d"
    aspects:
      datasetProperties: {name: merchant_risk}
      ownership: {owners: [{owner: "urn:li:corpGroup:analytics", type: TECHNICAL_OWNER}]}
      schemaMetadata:
        schemaName: analytics.features.merchant_risk
        platform: urn:li:dataPlatform:snowflake
        version: 0
        hash: ""
        platformSchema: *schemaless
        fields:
          - {fieldPath: merchant_id, nativeDataType: bigint, type: *number}
          - {fieldPath: chargeback_rate, nativeDataType: numeric, type: *number}
      upstreamLineage:
        upstreams:
          - dataset: urn:li:dataset:(urn:li:dataPlatform:postgres,payments.public.merchants,PROD)
            type: TRANSFORMED
        fineGrainedLineages:
          - upstreamType: FIELD_SET
            upstreams: ["urn:li:schemaField:(urn:li:dataset:(urn:li:dataPlatform:postgres,payments.public.merchants,PROD),chargeback_rate)"]
            downstreamType: FIELD
            downstreams: ["urn:li:schemaField:(urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.features.merchant_risk,PROD),chargeback_rate)"]

  # Fault: nobody owns this table.
  - urn: urn:li:dataset:(urn:li:dataPlatform:s3,vendor-drops/ip_reputation,PROD)
    at: "@-60d"
    aspects:
      datasetProperties: {name: vendor-drops/ip_reputation}
      schemaMetadata:
        schemaName: vendor-drops/ip_reputation
        platform: urn:li:dataPlatform:s3
        version: 0
        hash: ""
        platformSchema: *schemaless
        fields:
          - {fieldPath: network, nativeDataType: varchar, type: *text}
          - {fieldPath: score, nativeDataType: numeric, type: *number}

  - urn: urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.features.session_signals,PROD)
    at: "@-60d"
    aspects:
      datasetProperties: {name: session_signals}
      ownership: {owners: [{owner: "urn:li:corpGroup:analytics", type: TECHNICAL_OWNER}]}
      schemaMetadata:
        schemaName: analytics.features.session_signals
        platform: urn:li:dataPlatform:snowflake
        version: 0
        hash: ""
        platformSchema: *schemaless
        fields:
          - {fieldPath: session_id, nativeDataType: bigint, type: *number}
          - {fieldPath: ip_score, nativeDataType: numeric, type: *number}
          - {fieldPath: checkout_seconds, nativeDataType: numeric, type: *number}
      upstreamLineage:
        upstreams:
          - dataset: urn:li:dataset:(urn:li:dataPlatform:s3,vendor-drops/ip_reputation,PROD)
            type: TRANSFORMED
        fineGrainedLineages:
          - upstreamType: FIELD_SET
            upstreams: ["urn:li:schemaField:(urn:li:dataset:(urn:li:dataPlatform:s3,vendor-drops/ip_reputation,PROD),score)"]
            downstreamType: FIELD
            downstreams: ["urn:li:schemaField:(urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.features.session_signals,PROD),ip_score)"]

  - urn: urn:li:mlFeature:(card_activity,avg_amount_7d)
    at: "@-60d"
    aspects:
      mlFeatureProperties:
        dataType: CONTINUOUS
        sources: ["urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.features.card_activity,PROD)"]

  - urn: urn:li:mlFeature:(merchant_risk,chargeback_rate)
    at: "@-60d"
    aspects:
      mlFeatureProperties:
        dataType: CONTINUOUS
        sources: ["urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.features.merchant_risk,PROD)"]

  - urn: urn:li:mlFeature:(session_signals,ip_score)
    at: "@-60d"
    aspects:
      mlFeatureProperties:
        dataType: CONTINUOUS
        sources: ["urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.features.session_signals,PROD)"]

  - urn: urn:li:mlFeature:(session_signals,checkout_seconds)
    at: "@-60d"
    aspects:
      mlFeatureProperties:
        dataType: CONTINUOUS
        sources: ["urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.features.session_signals,PROD)"]

  - urn: urn:li:dataProcessInstance:fraud_detector-training-7
    at: "@-30d"
    aspects:
      subTypes: {typeNames: [ML Training Run]}
      dataProcessInstanceProperties:
        name: fraud_detector-training-7
        created: {time: "@-30d", actor: "urn:li:corpuser:datahub"}
      dataProcessInstanceInput:
        inputs:
          - urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.features.card_activity,PROD)
          - urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.features.merchant_risk,PROD)
          - urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.features.session_signals,PROD)

  - urn: urn:li:mlModel:(urn:li:dataPlatform:mlflow,fraud_detector_7,PROD)
    at: "@-30d"
    aspects:
      ownership: {owners: [{owner: "urn:li:corpGroup:risk-ml", type: TECHNICAL_OWNER}]}
      globalTags: {tags: [{tag: "urn:li:tag:mlflow_production"}]}
      mlModelProperties:
        name: fraud_detector_7
        version: {versionTag: "7"}
        created: {time: "@-30d", actor: "urn:li:corpuser:datahub"}
        trainingJobs: ["urn:li:dataProcessInstance:fraud_detector-training-7"]
        mlFeatures:
          - urn:li:mlFeature:(card_activity,avg_amount_7d)
          - urn:li:mlFeature:(merchant_risk,chargeback_rate)
          - urn:li:mlFeature:(session_signals,ip_score)
          - urn:li:mlFeature:(session_signals,checkout_seconds)

  # Fault: amount becomes amount_usd, three tables above the model.
  - urn: urn:li:dataset:(urn:li:dataPlatform:postgres,payments.public.transactions,PROD)
    at: "@-3h"
    aspects:
      schemaMetadata:
        schemaName: payments.public.transactions
        platform: urn:li:dataPlatform:postgres
        version: 0
        hash: ""
        platformSchema: *schemaless
        fields:
          - {fieldPath: transaction_id, nativeDataType: bigint, type: *number}
          - {fieldPath: card_id, nativeDataType: bigint, type: *number}
          - {fieldPath: amount_usd, nativeDataType: numeric, type: *number}
          - {fieldPath: created_at, nativeDataType: timestamp, type: *time}

  # Fault: this passed yesterday, and fails now.
  - urn: urn:li:assertion:merchants-chargeback-rate-not-null
    at: "@-60d"
    aspects:
      dataPlatformInstance: {platform: "urn:li:dataPlatform:great-expectations"}
      assertionInfo:
        type: DATASET
        datasetAssertion:
          dataset: urn:li:dataset:(urn:li:dataPlatform:postgres,payments.public.merchants,PROD)
          scope: DATASET_COLUMN
          fields: ["urn:li:schemaField:(urn:li:dataset:(urn:li:dataPlatform:postgres,payments.public.merchants,PROD),chargeback_rate)"]
          aggregation: IDENTITY
          operator: NOT_NULL
          nativeType: expect_column_values_to_not_be_null

  - urn: urn:li:assertion:merchants-chargeback-rate-not-null
    at: "@-26h"
    aspects:
      assertionRunEvent:
        timestampMillis: "@-26h"
        runId: checkpoint-26h
        assertionUrn: urn:li:assertion:merchants-chargeback-rate-not-null
        asserteeUrn: urn:li:dataset:(urn:li:dataPlatform:postgres,payments.public.merchants,PROD)
        status: COMPLETE
        result: {type: SUCCESS, unexpectedCount: 0}

  - urn: urn:li:assertion:merchants-chargeback-rate-not-null
    at: "@-2h"
    aspects:
      assertionRunEvent:
        timestampMillis: "@-2h"
        runId: checkpoint-2h
        assertionUrn: urn:li:assertion:merchants-chargeback-rate-not-null
        asserteeUrn: urn:li:dataset:(urn:li:dataPlatform:postgres,payments.public.merchants,PROD)
        status: COMPLETE
        result: {type: FAILURE, unexpectedCount: 412}

  - urn: urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.features.session_signals,PROD)
    at: "@-31d"
    aspects:
      datasetProfile:
        timestampMillis: "@-31d"
        rowCount: 50000
        fieldProfiles:
          - fieldPath: checkout_seconds
            nullCount: 0
            histogram:
              boundaries: ["0", "15", "30", "60", "120", "300", "900"]
              heights: [2000, 6000, 15000, 16000, 8000, 3000]

  # Fault: checkouts are far quicker than those that the model was trained on.
  - urn: urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.features.session_signals,PROD)
    at: "@-1h"
    aspects:
      datasetProfile:
        timestampMillis: "@-1h"
        rowCount: 52000
        fieldProfiles:
          - fieldPath: checkout_seconds
            nullCount: 0
            histogram:
              boundaries: ["0", "15", "30", "60", "120", "300", "900"]
              heights: [17000, 14000, 10000, 6500, 3200, 1300]

  - urn: urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.features.card_activity,PROD)
    at: "@-31d"
    aspects:
      datasetProfile:
        timestampMillis: "@-31d"
        rowCount: 20000
        fieldProfiles:
          - fieldPath: avg_amount_7d
            nullCount: 0
            histogram:
              boundaries: ["0", "10", "25", "50", "100", "250", "5000"]
              heights: [2400, 5200, 6000, 3800, 1900, 700]

  - urn: urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.features.card_activity,PROD)
    at: "@-1h"
    aspects:
      datasetProfile:
        timestampMillis: "@-1h"
        rowCount: 20600
        fieldProfiles:
          - fieldPath: avg_amount_7d
            nullCount: 0
            histogram:
              boundaries: ["0", "10", "25", "50", "100", "250", "5000"]
              heights: [2440, 5390, 6150, 3950, 1940, 730]

  # The control: all is well from here on.
  - urn: urn:li:dataset:(urn:li:dataPlatform:postgres,crm.public.customers,PROD)
    at: "@-60d"
    aspects:
      datasetProperties: {name: customers}
      ownership: {owners: [{owner: "urn:li:corpGroup:crm", type: TECHNICAL_OWNER}]}
      schemaMetadata:
        schemaName: crm.public.customers
        platform: urn:li:dataPlatform:postgres
        version: 0
        hash: ""
        platformSchema: *schemaless
        fields:
          - {fieldPath: customer_id, nativeDataType: bigint, type: *number}
          - {fieldPath: signed_up_at, nativeDataType: timestamp, type: *time}

  - urn: urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.features.customer_tenure,PROD)
    at: "@-60d"
    aspects:
      datasetProperties: {name: customer_tenure}
      ownership: {owners: [{owner: "urn:li:corpGroup:analytics", type: TECHNICAL_OWNER}]}
      schemaMetadata:
        schemaName: analytics.features.customer_tenure
        platform: urn:li:dataPlatform:snowflake
        version: 0
        hash: ""
        platformSchema: *schemaless
        fields:
          - {fieldPath: customer_id, nativeDataType: bigint, type: *number}
          - {fieldPath: tenure_days, nativeDataType: numeric, type: *number}
      upstreamLineage:
        upstreams:
          - dataset: urn:li:dataset:(urn:li:dataPlatform:postgres,crm.public.customers,PROD)
            type: TRANSFORMED
        fineGrainedLineages:
          - upstreamType: FIELD_SET
            upstreams: ["urn:li:schemaField:(urn:li:dataset:(urn:li:dataPlatform:postgres,crm.public.customers,PROD),signed_up_at)"]
            downstreamType: FIELD
            downstreams: ["urn:li:schemaField:(urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.features.customer_tenure,PROD),tenure_days)"]

  - urn: urn:li:mlFeature:(customer_tenure,tenure_days)
    at: "@-60d"
    aspects:
      mlFeatureProperties:
        dataType: CONTINUOUS
        sources: ["urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.features.customer_tenure,PROD)"]

  - urn: urn:li:dataProcessInstance:churn_predictor-training-3
    at: "@-30d"
    aspects:
      subTypes: {typeNames: [ML Training Run]}
      dataProcessInstanceProperties:
        name: churn_predictor-training-3
        created: {time: "@-30d", actor: "urn:li:corpuser:datahub"}
      dataProcessInstanceInput:
        inputs:
          - urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.features.customer_tenure,PROD)

  - urn: urn:li:mlModel:(urn:li:dataPlatform:mlflow,churn_predictor_3,PROD)
    at: "@-30d"
    aspects:
      ownership: {owners: [{owner: "urn:li:corpGroup:growth-ml", type: TECHNICAL_OWNER}]}
      globalTags: {tags: [{tag: "urn:li:tag:mlflow_production"}]}
      mlModelProperties:
        name: churn_predictor_3
        version: {versionTag: "3"}
        created: {time: "@-30d", actor: "urn:li:corpuser:datahub"}
        trainingJobs: ["urn:li:dataProcessInstance:churn_predictor-training-3"]
        mlFeatures:
          - urn:li:mlFeature:(customer_tenure,tenure_days)

  - urn: urn:li:assertion:customers-signed-up-at-not-null
    at: "@-60d"
    aspects:
      dataPlatformInstance: {platform: "urn:li:dataPlatform:great-expectations"}
      assertionInfo:
        type: DATASET
        datasetAssertion:
          dataset: urn:li:dataset:(urn:li:dataPlatform:postgres,crm.public.customers,PROD)
          scope: DATASET_COLUMN
          fields: ["urn:li:schemaField:(urn:li:dataset:(urn:li:dataPlatform:postgres,crm.public.customers,PROD),signed_up_at)"]
          aggregation: IDENTITY
          operator: NOT_NULL
          nativeType: expect_column_values_to_not_be_null

  - urn: urn:li:assertion:customers-signed-up-at-not-null
    at: "@-26h"
    aspects:
      assertionRunEvent:
        timestampMillis: "@-26h"
        runId: checkpoint-26h
        assertionUrn: urn:li:assertion:customers-signed-up-at-not-null
        asserteeUrn: urn:li:dataset:(urn:li:dataPlatform:postgres,crm.public.customers,PROD)
        status: COMPLETE
        result: {type: SUCCESS, unexpectedCount: 0}

  - urn: urn:li:assertion:customers-signed-up-at-not-null
    at: "@-2h"
    aspects:
      assertionRunEvent:
        timestampMillis: "@-2h"
        runId: checkpoint-2h
        assertionUrn: urn:li:assertion:customers-signed-up-at-not-null
        asserteeUrn: urn:li:dataset:(urn:li:dataPlatform:postgres,crm.public.customers,PROD)
        status: COMPLETE
        result: {type: SUCCESS, unexpectedCount: 0}

  # A new column harms nobody.
  - urn: urn:li:dataset:(urn:li:dataPlatform:postgres,crm.public.customers,PROD)
    at: "@-5h"
    aspects:
      schemaMetadata:
        schemaName: crm.public.customers
        platform: urn:li:dataPlatform:postgres
        version: 0
        hash: ""
        platformSchema: *schemaless
        fields:
          - {fieldPath: customer_id, nativeDataType: bigint, type: *number}
          - {fieldPath: signed_up_at, nativeDataType: timestamp, type: *time}
          - {fieldPath: locale, nativeDataType: varchar, type: *text}

  - urn: urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.features.customer_tenure,PROD)
    at: "@-31d"
    aspects:
      datasetProfile:
        timestampMillis: "@-31d"
        rowCount: 30000
        fieldProfiles:
          - fieldPath: tenure_days
            nullCount: 0
            histogram:
              boundaries: ["0", "30", "90", "365", "730", "3650"]
              heights: [3000, 4500, 10500, 7000, 5000]

  - urn: urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.features.customer_tenure,PROD)
    at: "@-1h"
    aspects:
      datasetProfile:
        timestampMillis: "@-1h"
        rowCount: 30900
        fieldProfiles:
          - fieldPath: tenure_days
            nullCount: 0
            histogram:
              boundaries: ["0", "30", "90", "365", "730", "3650"]
              heights: [3050, 4600, 10750, 7280, 5220]
