"""Understand: facets and rankings. Gates are in `harp.graph`, beside homophily."""
