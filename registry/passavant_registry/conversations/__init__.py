"""Whose each task and context is, and what each conversation's tokens stand for."""
