"""The textbook derivation, walked on the user's data with both sides of every step computed."""

from .derive import derive, derive_from

__all__ = ["derive", "derive_from"]
