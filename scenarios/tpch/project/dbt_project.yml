name: wholesale
version: "2.3.0"
profile: wholesale

flags:
  send_anonymous_usage_stats: false

vars:
  grace_days: 3

models:
  wholesale:
    +meta: {owner: commercial-analytics}
    base:
      +materialized: view
    prep:
      +materialized: view
    core:
      +materialized: table
      +schema: core
    finance:
      +materialized: table
      +schema: finance
      +meta: {owner: finance-systems}
