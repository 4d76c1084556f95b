name: Tips
description: What must hold before tips are shared out.
invariants:
  - asset: pos.tips
    meaning: A payment carries at most one tip.
    unique: [payment_id]
  - asset: pos.tips
    meaning: Every tip belongs to a payment.
    references: {column: payment_id, to: pos.payments, field: payment_id}
  - asset: pos.tips
    meaning: A tip is at least a cent and at most 500 dollars.
    between: {column: amount_cents, min: 1, max: 50000}
  - asset: fct_tip_pool
    meaning: Card fees can only reduce the pool.
    expression: payable_tips <= pooled_tips
