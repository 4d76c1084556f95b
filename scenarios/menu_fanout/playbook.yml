name: Menu prices
invariants:
  - asset: pos.menu_items
    meaning: An item is listed once, so it has one price.
    unique: [menu_item_id]
  - asset: pos.check_items
    meaning: A line sells at least one of something, and is never free.
    expression: quantity >= 1 and unit_price > 0
