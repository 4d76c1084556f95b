title: A cash drawer is closed twice
story: >-
  Harbour closes its cash drawer twice one night, and each cash payment of that day is exported
  again. The checks look overpaid. The payments are summed in an ephemeral model, so no table
  between the source and the check shows the copies.
fault:
  sql:
    - |
      insert into pos.payments
      select * from pos.payments
      where method = 'cash' and check_id in (
          select check_id from pos.checks
          where location_id = 1 and business_date = getvariable('first_new_date') + 1
      )
check: checks_are_paid_in_full
causes:
  - {asset: source.restaurant.pos.payments, kind: duplicates, grade: proven}
