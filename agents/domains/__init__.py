"""Domains: an ontology and a lexicon for one kind of item, each kept as a TOML file."""

from harp.agents.domains.domain import Domain
from harp.agents.domains.loading import load_domain

__all__ = ["Domain", "load_domain"]
