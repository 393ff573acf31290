"""Agents: their cards, the keys that vouch for them, approval, and what happens when a card changes."""
