title: One special is on the menu twice
story: >-
  A manager saves a new special twice. One extra row in a small lookup doubles every sale of that
  dish in a join. Three checks fail, and they share one cause.
fault:
  sql:
    - |
      insert into pos.menu_items
      select * from pos.menu_items
      where launched_on >= getvariable('first_new_date')
      order by menu_item_id
      limit 1
check: item_sales_match_checks
causes:
  - {asset: source.restaurant.pos.menu_items, kind: duplicates, grade: proven}
