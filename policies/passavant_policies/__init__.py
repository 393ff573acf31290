"""What may cross: inspect, decide, rewrite. No network."""
