"""Data files as people save them. The readers are in `read`, which loads numpy and so is imported on first use."""

from .request import Layout, Request

__all__ = ["Layout", "Request"]
