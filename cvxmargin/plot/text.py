"""Text that is drawn as it was written: never as TeX, and in a font that has its characters."""

import warnings
from fractions import Fraction
from functools import cache

from matplotlib import font_manager, get_cachedir
from matplotlib.text import Text

from ..base.numbers import Number, quoted, show, to_float, visible

_NAME_LENGTH = 28
_FRACTION_LENGTH = 9


def write(text: Text, string: str) -> Text:
    text.set(text=string, parse_math=False, usetex=False)
    own = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
    if missing := frozenset(c for c in string if c != "\n" and not own.get_char_index(ord(c))):
        families, absent = _families_with(missing)
        text.set_fontfamily([*text.get_fontfamily(), *families])
        if absent:
            warnings.warn(
                f"no font that matplotlib knows can draw {quoted(string)}; install one that can (for Chinese, Japanese "
                f"and Korean, Noto Sans CJK), delete the fontlist file in {get_cachedir()}, and start Python again",
                stacklevel=1,
            )
    return text


def name(text: object) -> str:
    """A user's label, cut to fit a figure."""
    whole = visible(str(text))
    return whole if len(whole) <= _NAME_LENGTH else f"{whole[: _NAME_LENGTH - 1]}…"


def short(value: Number) -> str:
    """A fraction as it is if it is short, and any other number to three digits."""
    fits = isinstance(value, Fraction) and len(show(value)) <= _FRACTION_LENGTH
    return show(value).replace("-", "−") if fits else number(value)


def number(value: Number, digits: int = 3) -> str:
    """A short number with a true minus sign, like those on the ticks."""
    return show(float(show(to_float(value), digits))).replace("-", "−").replace("inf", "∞")


@cache
def _families_with(characters: frozenset[str]) -> tuple[list[str], bool]:
    """Installed families that between them draw these characters, sans-serif ones first, and whether any is left."""
    names = {font.name for font in font_manager.fontManager.ttflist}
    # Matplotlib's Last Resort font draws a box for any character. Asking for it by name saves a warning for each.
    boxes = {family for family in names if "Last Resort" in family}
    families: list[str] = []
    for family in sorted(names - boxes, key=lambda f: ("Sans" not in f, "Mono" in f, not f.endswith(" SC"), f)):
        if found := {c for c in characters if _has(family, c)}:
            families.append(family)
            if not (characters := characters - found):
                return families, False
    return [*families, *boxes], True


def _has(family: str, character: str) -> bool:
    # The regular face is the one that will be drawn, and it often has characters that the bold one lacks.
    faces = (face for face in font_manager.fontManager.ttflist if face.name == family)
    entry = min(faces, key=lambda face: (face.style != "normal", face.weight not in (400, "normal", "regular")))
    try:
        return bool(font_manager.get_font(entry.fname).get_char_index(ord(character)))
    except (OSError, RuntimeError):  # removed or damaged since matplotlib listed it
        return False
