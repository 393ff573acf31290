"""Sending a released request to its agent, and relaying what comes back."""
