"""A loopback DataHub 1.6 metadata service. It imports nothing from Rootcase."""

from support.fake_datahub.server import FakeDataHub

__all__ = ["FakeDataHub"]
