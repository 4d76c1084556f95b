restaurant:
  target: dev
  outputs:
    dev:
      type: duckdb
      path: restaurant.duckdb
      schema: analytics
      threads: 1
