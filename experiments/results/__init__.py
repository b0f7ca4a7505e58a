"""A stored run: its cases, trace and statistics."""
