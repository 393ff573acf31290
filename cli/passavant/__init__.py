"""The `passavant` command, the wiring of its parts, and the demo."""
