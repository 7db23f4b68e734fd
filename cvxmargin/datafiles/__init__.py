"""Data files as people save them. The readers are in `read`, which loads numpy and so is imported on first use."""

from .dataset import Dataset, Layout

__all__ = ["Dataset", "Layout"]
