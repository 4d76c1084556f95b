title: Closed checks are reopened and sent again
story: >-
  A manager at Harbour reopens one night's large tables to correct them, and the terminal sends each
  check again in full. Staging keeps only the later copy of a check, but its lines come back under new
  ids, so every dish counts twice and the guests seem to have paid half. No id is repeated among the
  lines, and the repeated checks are harmless.
fault:
  sql:
    - |
      insert into pos.checks
      select distinct on (check_id) * replace (closed_at + interval 3 hour as loaded_at)
      from pos.checks
      where location_id = 1 and business_date = getvariable('first_new_date') + 1
          and status = 'closed' and guests >= 4
    - |
      insert into pos.check_items
      select * replace (check_item_id + 9000000000000 as check_item_id)
      from pos.check_items
      where check_id in (select check_id from pos.checks where loaded_at = closed_at + interval 3 hour)
check: checks_are_paid_in_full
causes:
  - {asset: source.restaurant.pos.check_items, kind: duplicates, grade: proven}
