"""Sync: memories, reflection and fitting."""
