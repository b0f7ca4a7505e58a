"""Behaviour: the agents, the implementations of each stage, the minds and the domains."""
