title: A column is dropped upstream of dashboards
story: >-
  This one has no warehouse, only DataHub's sample catalog showcase-ecommerce. A migration drops
  promotion_name from the Snowflake table of promotions, and DataHub reports the new schema. Hundreds of
  the catalog's column edges named missing fields before that, and none of them is to blame.
catalog:
  pack: showcase-ecommerce
  dataset: &promotions urn:li:dataset:(urn:li:dataPlatform:snowflake,b2fd91.order_entry_db.order_entry.promotions,PROD)
  drop_column: promotion_name
causes:
  - asset: *promotions
    column: promotion_name
    kind: dropped_column
    grade: verified
affected:
  - urn:li:dashboard:(looker,b2fd91.dashboards.53)
  - urn:li:dashboard:(tableau,b2fd91.843bf583-900b-f1ba-0532-b5e67a0373dc)
