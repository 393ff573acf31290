"""Changing policy with open eyes: checks and replay beforehand, and exceptions that end by themselves."""
