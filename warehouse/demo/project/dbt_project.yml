name: restaurant
version: "1.0.0"
profile: restaurant

flags:
  send_anonymous_usage_stats: false

models:
  restaurant:
    staging:
      +materialized: view
      +meta: {owner: data-platform}
    intermediate:
      +materialized: view
      +meta: {owner: analytics-engineering}
    marts:
      +materialized: table
    reporting:
      +materialized: table
