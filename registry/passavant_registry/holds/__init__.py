"""Messages that wait for a person: keeping them for gateways, and deciding on them."""
