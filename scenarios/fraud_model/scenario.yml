title: A fraud model is broken in four ways, and nothing crashes
story: >-
  This one has no warehouse, only a catalog. A column is renamed three tables above a fraud model, an
  assertion on its merchants fails, checkouts get far quicker than those it was trained on, and a vendor's
  table has no owner. The churn model beside it is healthy, and must be left alone.
patrol:
  alarms:
    - detector: schema_drift
      origin: urn:li:dataset:(urn:li:dataPlatform:postgres,payments.public.transactions,PROD)
      column: amount
    - detector: upstream_quality
      origin: urn:li:dataset:(urn:li:dataPlatform:postgres,payments.public.merchants,PROD)
      column: chargeback_rate
    - detector: skew
      origin: urn:li:dataset:(urn:li:dataPlatform:snowflake,analytics.features.session_signals,PROD)
      column: checkout_seconds
    - detector: governance
      origin: urn:li:dataset:(urn:li:dataPlatform:s3,vendor-drops/ip_reputation,PROD)
  spared:
    - urn:li:mlModel:(urn:li:dataPlatform:mlflow,churn_predictor_3,PROD)
affected:
  - urn:li:mlModel:(urn:li:dataPlatform:mlflow,fraud_detector_7,PROD)
