"""Simulated users: the shipped models, what they learn from, and how they behave."""
