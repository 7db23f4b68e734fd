"""A class's exercise sheet, its worked key, and its feedback, in LaTeX that pdflatex sets with standard packages."""

import re
from collections.abc import Sequence

from ..teach.exercises import Exercise
from ..teach.grading.parts import LETTERS
from ..teach.kinds import KINDS
from ..teach.marking import Mark
from . import tex
from .latex import latex

_SYMBOLS = {"λ": r"\lambda", "ξ": r"\xi", "Σ": r"\sum", "ᵢ": "_i", "ⱼ": "_j", "²": "^2", "½": r"\frac12", "−": "-"}
_SYMBOLS |= {"·": r"\cdot", "‖": r"\Vert", "≥": r"\ge", "≤": r"\le", "≈": r"\approx", "…": r"\dots", "√": r"\surd"}
_SYMBOLS |= {"<": "<", ">": ">", "=": "=", "+": "+", "*": "^*", "±": r"\pm"}
# A symbol, a letter that stands for one, a minus sign, or else anything that is not safe as it is.
_SPECIAL = re.compile(
    rf"(?P<math>[{re.escape(''.join(_SYMBOLS))}]|(?<![A-Za-z'])[bfkwxyzC](?![A-Za-z])|-(?=\d))"
    r"|[^A-Za-z0-9 .,:;()/\[\]?']"
)
_GIVEN_LENGTH = 200  # of one part of an answer, as it is quoted back


def _prose(text: str) -> str:
    """Text with its symbols in mathematical type. Nothing in it can act as a command."""

    def written(found: re.Match[str]) -> str:
        if found["math"]:
            return f"${_SYMBOLS.get(found[0], found[0])}$"
        return "-{}" if found[0] == "-" else tex.text(found[0])

    return _SPECIAL.sub(written, text).replace(r"\sum$ ", r"\sum$\,")


def _render(template: str, **values: object) -> str:
    return tex.render(template, {"prose": _prose}, kinds=KINDS, letters=LETTERS, **values)


def sheet(exercises: Sequence[Exercise]) -> str:
    """One page for each exercise."""
    return _render("sheet.tex", exercises=exercises)


def key(exercises: Sequence[Exercise]) -> str:
    """A table of the answers, and then each exercise's worked solution."""
    documents = [latex(exercise.solution).partition(r"\begin{document}") for exercise in exercises]
    workings = [body.rpartition(r"\end{document}")[0] for _, _, body in documents]
    return _render("key.tex", preamble=documents[0][0], exercises=exercises, workings=workings)


def feedback(marks: Sequence[Mark]) -> str:
    """One page for each row that has a name or an answer."""
    return _render("feedback.tex", marks=[row for row in marks if row.student or row.given], most=_GIVEN_LENGTH)
