"""Judging a hand-worked answer, and naming the slip behind a wrong one."""

from ._grade import grade

__all__ = ["grade"]
