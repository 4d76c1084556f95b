wholesale:
  target: prod
  outputs:
    prod:
      type: duckdb
      path: wholesale.duckdb
      schema: dw
      threads: 1
