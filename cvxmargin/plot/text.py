"""Text that is drawn as it was written: never as TeX, and in a font that has its characters."""

from functools import cache
from typing import Any

from matplotlib import font_manager
from matplotlib.text import Text

from ..base.numbers import show, to_float


def write(text: Text, string: str) -> Text:
    text.set(text=string, parse_math=False, usetex=False)
    own = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
    if missing := frozenset(c for c in string if c != "\n" and not own.get_char_index(ord(c))):
        text.set_fontfamily([*text.get_fontfamily(), *_families_with(missing)])
    return text


def number(value: Any, digits: int = 3) -> str:
    """A short number with a true minus sign, like those on the ticks."""
    return show(float(show(to_float(value), digits))).replace("-", "−").replace("inf", "∞")


@cache
def _families_with(characters: frozenset[str]) -> list[str]:
    """Installed families that between them draw these characters, sans-serif ones first."""
    # Matplotlib's Last Resort font claims every character, and draws a box.
    names = {font.name for font in font_manager.fontManager.ttflist if "Last Resort" not in font.name}
    families: list[str] = []
    for name in sorted(names, key=lambda name: ("Sans" not in name, "Mono" in name, not name.endswith(" SC"), name)):
        if found := {c for c in characters if _has(name, c)}:
            families.append(name)
            if not (characters := characters - found):
                break
    return families


def _has(family: str, character: str) -> bool:
    # The regular face is the one that will be drawn, and it often has characters that the bold one lacks.
    faces = (face for face in font_manager.fontManager.ttflist if face.name == family)
    entry = min(faces, key=lambda face: (face.style != "normal", face.weight not in (400, "normal", "regular")))
    try:
        return bool(font_manager.get_font(entry.fname).get_char_index(ord(character)))
    except (OSError, RuntimeError):  # removed or damaged since matplotlib listed it
        return False
