"""The answer to each request. A new request needs its class in `requests/`, and one function here."""

# Importing a module registers its handlers.
from engine.service.handlers import evaluating, inspecting, models, runs, translating, why  # noqa: F401
from engine.service.handlers.registry import HANDLERS, answer

__all__ = ["HANDLERS", "answer"]
