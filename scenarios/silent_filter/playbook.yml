name: Payments
invariants:
  - asset: pos.payments
    meaning: A payment is for a check that we know.
    references: {column: check_id, to: pos.checks, field: check_id}
  - asset: pos.payments
    meaning: A payment brings money in.
    expression: amount > 0
