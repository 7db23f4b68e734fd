"""The solution file, which holds a problem and its answer. docs/solution-file.md defines the format."""

from .reading import load
from .writing import save

__all__ = ["load", "save"]
