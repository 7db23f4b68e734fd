"""Judging a model that another library fitted."""

from .judging import audit

__all__ = ["audit"]
