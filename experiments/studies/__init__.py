"""Swaps, ablations and sweeps: several runs that answer one question."""
