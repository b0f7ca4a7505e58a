"""Transmit: whom an agent asks, and what is answered."""
