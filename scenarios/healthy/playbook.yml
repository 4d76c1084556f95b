name: Checks
invariants:
  - asset: stg_checks
    meaning: Once re-sent copies are dropped, a check appears once.
    unique: [check_id]
  - asset: pos.checks
    meaning: A check is exported only when it is closed or voided.
    accepted_values: {column: status, values: [closed, voided]}
