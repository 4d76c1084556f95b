version: 2

seeds:
  - name: job_roles
    description: Each role's department, and the points that an hour of it earns in the tip pool.
    config:
      meta: {owner: people-operations, terms: [Tip pool]}
  - name: payment_methods
    description: The ways to pay, and what the card processor charges for each.
    config:
      meta: {owner: finance}
