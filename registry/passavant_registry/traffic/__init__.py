"""What crossed, indexed from the logs that gateways ship."""
