"""Minds: what answers an agent's requests."""
