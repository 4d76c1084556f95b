"""Databricks' SQL, on Spark. Its connection, listing and history are not run."""

from rootcase.warehouse.adapters.databricks import ADAPTER

RUNS_ON = "spark"


def borrow(host, patch, site):
    for name in ("dialect", "spellings", "casts", "qualify"):
        patch.setattr(host, name, getattr(ADAPTER, name))
