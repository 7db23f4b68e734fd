"""Judging a hand-worked answer, and naming the slip behind a wrong one."""

from .grade import grade

__all__ = ["grade"]
