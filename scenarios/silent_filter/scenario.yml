title: A new filter drops gift card payments
story: >-
  Gift cards count as revenue when they are sold, so an analyst filters them out of the payments'
  staging model. The model builds, the raw data is sound, and every check that was settled with a gift
  card now looks unpaid. Another model on the same path gains a column that day, and is not to blame.
fault:
  edits:
    - path: models/staging/stg_payments.sql
      find: from {{ source('pos', 'payments') }}
      replace: |-
        from {{ source('pos', 'payments') }}
        -- Gift cards are booked when they are sold.
        where method <> 'gift_card'
    - path: models/staging/stg_check_items.sql
      find: "    note,"
      replace: "    note,\n    note is not null as has_note,"
check: checks_are_paid_in_full
causes:
  - {asset: model.restaurant.stg_payments, kind: code_change, grade: proven}
