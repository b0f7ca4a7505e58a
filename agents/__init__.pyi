from .attacks import Poisoner, Shills
from .item import ItemAgent
from .tool_use.model import chat_model
from .tool_use.toolkit import Toolkit
from .user import UserAgent

__all__ = ["ItemAgent", "Poisoner", "Shills", "Toolkit", "UserAgent", "chat_model"]
