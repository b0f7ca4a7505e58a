from .browsing import Browsing
from .conversation import Conversation
from .slates import Slates

__all__ = ["Browsing", "Conversation", "Slates"]
