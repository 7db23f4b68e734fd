"""Judging a model that another library fitted."""

from ._audit import audit

__all__ = ["audit"]
