"""Metrics, and the statistics that say whether a difference is noise."""
