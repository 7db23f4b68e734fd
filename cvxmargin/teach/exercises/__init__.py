"""Problems that can be worked on paper, and the key that a class is marked against."""

from .exercise import Exercise, exercise

__all__ = ["Exercise", "exercise"]
