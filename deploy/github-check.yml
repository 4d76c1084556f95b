# Checks each pull request against the warehouse, read-only. Save it as .github/workflows/rootcase.yml.
name: Rootcase
on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: rootcase-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # Your dbt adapter, and Rootcase from wherever you keep it.
      - run: pip install -r requirements.txt
      - run: dbt deps
      - run: rootcase check --base "origin/$GITHUB_BASE_REF" --target prod --comment
        env:
          GITHUB_TOKEN: ${{ github.token }}
          # Whatever profiles.yml reads. A pull request's macros run with it, so its user must only read.
          DBT_ENV_SECRET_PASSWORD: ${{ secrets.WAREHOUSE_READER_PASSWORD }}
