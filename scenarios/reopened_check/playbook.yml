name: Check lines
invariants:
  - asset: pos.check_items
    meaning: A terminal rings up one line at a time.
    unique: [check_id, ordered_at]
