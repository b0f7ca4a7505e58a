"""A shop, whose customers come, fill baskets and buy again as those of the log did."""

from harp.agents.environments.shop.rules import Shop

__all__ = ["Shop"]
