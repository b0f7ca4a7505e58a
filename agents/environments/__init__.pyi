from .browsing import Browsing
from .conversation import Conversation
from .shop import Shop
from .slates import Slates

__all__ = ["Browsing", "Conversation", "Shop", "Slates"]
