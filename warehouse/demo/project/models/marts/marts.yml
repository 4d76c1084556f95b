version: 2

models:
  - name: dim_employees
    description: One row for each employee, past or present.
    config:
      meta: {owner: people-operations}
    columns:
      - name: employee_id
        data_tests: [unique]
      - name: department
        data_tests: [not_null]

  - name: dim_menu_items
    description: One row for each item that is or was on the menu.
    config:
      meta: {owner: culinary}
    columns:
      - name: menu_item_id
        data_tests: [unique]
      - name: category
        data_tests:
          - accepted_values:
              name: menu_categories_are_known
              arguments: {values: [starter, main, side, dessert, drink]}

  - name: fct_checks
    description: One row for each closed check, with what was billed and what was paid.
    config:
      tags: [finance]
      meta: {owner: finance, terms: [Net sales]}
    columns:
      - name: check_id
        data_tests: [unique]
      - name: server_id
        data_tests:
          - not_null
          - relationships:
              name: servers_are_employees
              arguments: {to: ref('dim_employees'), field: employee_id}
      - name: channel
        data_tests:
          - accepted_values:
              name: channels_are_known
              arguments: {values: [dine_in, bar, takeaway]}
      - name: total
        data_tests: [not_null]
      - name: minutes_open
        data_tests:
          - between:
              name: checks_close_within_hours
              arguments: {low: 1, high: 240}

  - name: fct_item_sales
    description: One row for each line of a closed check.
    config:
      meta: {owner: culinary, terms: [Menu mix]}
    columns:
      - name: check_item_id
        data_tests: [unique]
      - name: menu_item_id
        data_tests:
          - not_null
          - relationships:
              name: sold_items_are_on_the_menu
              arguments: {to: ref('dim_menu_items'), field: menu_item_id}
      - name: price_override
        data_tests:
          - between:
              name: items_sell_near_list_price
              arguments: {low: -5, high: 5}

  - name: fct_card_settlements
    description: What the card processor settled, for each location and day.
    config:
      tags: [finance]
      meta: {owner: finance, terms: [Settlement]}

  - name: fct_tip_pool
    description: The card tips of each location and day, before and after the processor's fees.
    config:
      tags: [finance, payroll]
      meta: {owner: payroll, terms: [Tip pool]}

  - name: fct_shifts
    description: One row for each shift, at the wage that applied that day.
    config:
      tags: [payroll]
      meta: {owner: people-operations, terms: [Labour cost]}
    columns:
      - name: shift_id
        data_tests: [unique]
      - name: employee_id
        data_tests: [not_null]
      - name: hours
        data_tests:
          - between:
              name: shifts_have_legal_hours
              arguments: {low: 1, high: 12}

  - name: fct_payroll
    description: Wages and pooled tips for each employee and week. Tips are shared by hours and role.
    config:
      tags: [finance, payroll]
      meta: {owner: payroll, terms: [Tip pool, Gross pay]}
