"""A module for each group of pages. Every module here is loaded, and declares its own routes."""
