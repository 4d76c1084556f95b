title: This week's specials never reached the menu
story: >-
  Two specials go on sale on Monday, but the menu export misses them. Their sales point at items
  that the warehouse has never seen, and the menu review would leave them out. The rows never
  arrived, so no replay can settle it.
fault:
  sql:
    - delete from pos.menu_items where launched_on >= getvariable('first_new_date')
check: sold_items_are_on_the_menu
causes:
  - {asset: source.restaurant.pos.menu_items, kind: missing_rows, grade: verified}
