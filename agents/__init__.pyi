from .item import ItemAgent
from .user import UserAgent

__all__ = ["ItemAgent", "UserAgent"]
