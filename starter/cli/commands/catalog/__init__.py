"""Put metadata into the catalog."""
