"""Trains the name model. See docs/detection.md."""
