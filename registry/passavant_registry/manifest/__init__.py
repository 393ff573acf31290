"""Agents, keys and policy kept in git: reading the YAML, and applying it in one transaction."""
