title: Re-sent tips block payroll
story: >-
  The Riverside terminals lose their connection during the nightly upload and send their dinner tips
  a second time. The tip pool now holds more than the card processor paid, so the reconciliation
  fails and dbt skips payroll.
fault:
  sql:
    - |
      insert into pos.tips
      select * from pos.tips
      where extract(hour from recorded_at) >= 17 and check_id in (
          select check_id from pos.checks
          where location_id = 3 and business_date >= getvariable('first_new_date')
      )
check: tip_pool_matches_settlements
causes:
  - {asset: source.restaurant.pos.tips, kind: duplicates, grade: proven}
proposed:
  path: models/marts/fct_checks.sql
  find: totals.net_sales + totals.tax as total
  replace: round(totals.net_sales + totals.tax) as total
