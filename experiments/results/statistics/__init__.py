"""Metrics and tests, on plain numbers."""
