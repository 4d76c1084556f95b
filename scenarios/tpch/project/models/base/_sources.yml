version: 2

sources:
  - name: erp
    config:
      meta: {owner: erp-operations}
    tables:
      - name: orders
      - name: lineitem
      - name: part
      - name: partsupp
      - name: supplier
      - name: clerk
      - name: nation
      - name: region

  - name: crm
    config:
      meta: {owner: sales-operations}
    quoting: {identifier: true}
    tables:
      - name: customers
        identifier: Customer
        columns:
          - name: Name
            config:
              tags: [pii]
          - name: Phone
            config:
              tags: [pii]
      - name: credit_holds
        identifier: CreditHold
