version: 2

models:
  - name: rpt_payroll_export
    description: The file that the payroll provider pays from.
    config:
      tags: [payroll, critical]
      meta: {owner: payroll, terms: [Gross pay]}
    columns:
      - name: full_name
        data_tests: [not_null]
      - name: gross_pay
        data_tests:
          - between:
              name: weekly_pay_is_plausible
              arguments: {low: 20, high: 3000}

  - name: rpt_daily_sales
    description: Sales and labour cost for each location and day.
    config:
      tags: [finance]
      meta: {owner: operations, terms: [Net sales, Labour cost]}
    columns:
      - name: average_check
        data_tests:
          - between:
              name: average_check_is_plausible
              arguments: {low: 15, high: 150}

  - name: rpt_menu_performance
    description: What each item sold, by week.
    config:
      meta: {owner: culinary, terms: [Menu mix]}

exposures:
  - name: weekly_payroll_run
    label: Weekly payroll run
    type: application
    maturity: high
    description: Pays every hourly employee each Friday.
    owner: {name: payroll}
    depends_on: [ref('rpt_payroll_export')]

  - name: operations_dashboard
    label: Operations dashboard
    type: dashboard
    maturity: high
    description: Yesterday's sales and labour cost, for location managers.
    owner: {name: operations}
    depends_on: [ref('rpt_daily_sales')]

  - name: menu_review
    label: Menu review
    type: analysis
    maturity: medium
    description: Decides which specials join the standing menu.
    owner: {name: culinary}
    depends_on: [ref('rpt_menu_performance')]

  - name: month_end_close
    label: Month-end close
    type: analysis
    maturity: high
    description: Books sales, tax and card fees.
    owner: {name: finance}
    depends_on: [ref('fct_checks'), ref('fct_card_settlements')]
