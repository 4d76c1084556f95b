version: 2

models:
  - name: order_lines
    data_tests:
      - unique_together:
          arguments: {columns: [order_key, line_number]}
    columns:
      - name: discount_rate
        data_tests:
          - within:
              arguments: {low: 0, high: 0.1}
      - name: cost_amount
        data_tests: [not_null]
      - name: freight_amount
        data_tests:
          - not_null
          - within:
              arguments: {low: 0, high: 250}
              config: {warn_if: ">5", error_if: ">5"}
      - name: order_key
        data_tests:
          - relationships:
              arguments: {to: ref('orders'), field: order_key}

  - name: orders
    columns:
      - name: order_key
        data_tests: [unique]
      - name: customer_key
        data_tests:
          - relationships:
              arguments: {to: ref('customer_accounts'), field: '"CustomerKey"'}
      - name: priority
        data_tests:
          - accepted_values:
              arguments: {values: [URGENT, HIGH, MEDIUM, NOT SPECIFIED, LOW]}
      - name: sales_desk
        data_tests:
          - not_null:
              config: {where: "channel <> 'web'"}

  - name: customer_accounts
    columns:
      - name: Segment
        quote: true
        data_tests:
          - accepted_values:
              arguments: {values: [AUTOMOBILE, BUILDING, FURNITURE, HOUSEHOLD, MACHINERY]}

  - name: supplier_scorecard
    columns:
      - name: region
        data_tests: [not_null]
