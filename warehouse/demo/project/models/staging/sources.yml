version: 2

sources:
  - name: pos
    description: The point-of-sale system's nightly export.
    config:
      meta: {owner: pos-integrations}
      tags: [raw]
    tables:
      - name: locations
        description: One row for each restaurant.
      - name: menu_items
        description: The standing menu, and two specials launched each Monday.
      - name: checks
        description: One bill for a table or an order. A terminal may send one more than once.
        config:
          loaded_at_field: loaded_at
          freshness:
            warn_after: {count: 26, period: hour}
            error_after: {count: 2, period: day}
      - name: check_items
        description: The lines of each check.
      - name: payments
        description: One or two for each closed check.
        config:
          loaded_at_field: paid_at
          freshness:
            error_after: {count: 2, period: day}
        columns:
          - name: details
            description: The card processor's response, as JSON. Null unless a card was used.
      - name: tips
        description: Card tips, as entered on the terminal.
        config:
          meta: {owner: pos-integrations, terms: [Tip pool]}

  - name: hr
    description: The staff register and the time clock.
    config:
      meta: {owner: people-operations}
      tags: [raw]
    tables:
      - name: employees
        description: Everyone who has been hired.
        columns:
          - name: full_name
            config:
              tags: [pii]
          - name: email
            config:
              meta: {pii: true}
      - name: wage_rates
        description: An employee's hourly rate, from valid_from up to but not including valid_to.
      - name: shifts
        description: One row for each punch in and out.
