"""Formulas that wrap on a narrow screen. Browsers never break a line inside MathML, so each is cut into parts."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, fromstring, tostring

from markupsafe import Markup

from ..base.display import Formula

_BREAK_BEFORE = set("=≤≥<>+−⇔⇒∈")
_DEPTH = dict.fromkeys("([{⟨", 1) | dict.fromkeys(")]}⟩", -1)


def wrapping(formula: Formula | str, display: bool = False) -> Markup:
    """HTML with a flexible row of <math> elements for each line of the formula."""
    if isinstance(formula, str):
        return Markup.escape(formula)
    root = fromstring(formula.mathml("block" if display else "inline"))
    for node in root.iter():
        node.tag = node.tag.rpartition("}")[2]
    items = _items(root)
    lines = [items]
    if len(items) == 1 and items[0].tag == "mtable":
        lines = [[item for cell in row for item in _items(cell)] for row in items[0]]
    rows = ("".join(_math(part, display) for part in _parts(line)) for line in lines)
    return Markup("".join(f'<span class="formula">{row}</span>' for row in rows))


def _items(node: Element) -> list[Element]:
    return _items(node[0]) if len(node) == 1 and node[0].tag in ("mrow", "mstyle") else list(node)


def _parts(line: list[Element]) -> Iterator[list[Element]]:
    """Cut before each relation or sign that is outside all brackets, and after each wide space."""
    part: list[Element] = []
    depth, in_norm = 0, False
    for item in line:
        is_infix = item.text in _BREAK_BEFORE and item.get("form") != "prefix" and part and part[-1].tag != "mspace"
        after_gap = part and part[-1].get("width") in ("1em", "2em")
        if (is_infix or after_gap) and not depth and not in_norm:
            yield part
            part = []
            if is_infix:
                item.set("form", "infix")  # or, being first, it would lose its spacing
        part.append(item)
        # A closing bracket may lie inside an item, under a power. A table's brace is never closed.
        for sign in item.itertext() if item.find(".//mtable") is None else ():
            depth, in_norm = depth + _DEPTH.get(sign, 0), in_norm != (sign == "‖")
    yield part


def _math(items: list[Element], display: bool) -> str:
    math = Element("math", displaystyle=str(display).lower())
    math.extend(items)
    return tostring(math, encoding="unicode", short_empty_elements=False)
