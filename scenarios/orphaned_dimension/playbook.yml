name: Menu
invariants:
  - asset: pos.check_items
    meaning: Only items on the menu can be sold.
    references: {column: menu_item_id, to: pos.menu_items, field: menu_item_id}
  - asset: pos.menu_items
    meaning: Every item is in a section of the menu.
    accepted_values: {column: category, values: [starter, main, side, dessert, drink]}
