title: A feed of trips goes quiet
story: >-
  This one has no warehouse, only a catalog. The trips feed promises new rows every hour, but no assertion
  holds it to that, and its last write was six hours ago. The dispatchers' dashboard still loads, with old
  numbers. The feed of driver shifts has the same SLA, and keeps it.
patrol:
  alarms:
    - detector: freshness
      origin: urn:li:dataset:(urn:li:dataPlatform:snowflake,mobility.raw.trips,PROD)
  proposals: [freshness_sla]
affected:
  - urn:li:dashboard:(looker,live_operations)
