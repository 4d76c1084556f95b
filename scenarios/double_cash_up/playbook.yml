name: Payments
invariants:
  - asset: pos.payments
    meaning: A payment is recorded once.
    unique: [payment_id]
  - asset: pos.payments
    meaning: Finance knows the fee for every way to pay.
    references: {column: method, to: payment_methods, field: method}
