"""Data files as people save them. The readers are in `read`, which loads numpy and so is imported on first use."""

from .dataset import Dataset
from .options import Layout, layout_options

__all__ = ["Dataset", "Layout", "layout_options"]
