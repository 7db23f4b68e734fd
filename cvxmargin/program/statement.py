"""A whole program as the lines of a textbook's display."""

from collections.abc import Iterable
from typing import TypeAlias

from ..base.display import Formula
from ..base.numbers import visible
from .algebra import fingerprint, is_symmetric
from .lagrangian import declared
from .loops import in_vector_form
from .reading import Program
from .symbols import Piece, escaped, filled, joined, listed, related
from .trees import Constraint, Expression, kind
from .typeset import Typesetter

Line: TypeAlias = tuple[str, Formula]


def stated(writer: Typesetter, program: Program, labels: bool = True, implied: Iterable[Constraint] = ()) -> list[Line]:
    """The objective, the constraints and the variables, each with the words that go before it."""
    lines = [("minimise" if program.sense > 0 else "maximise", writer.formula(in_vector_form(program.objective)))]
    named = {name: c for name, c in program.constraints.items() if labels and not name.startswith("constraint ")}
    others = [*implied, *(in_vector_form(c) for name, c in program.constraints.items() if name not in named)]
    others += [constraint for x in program.variables.values() for constraint in declared(x, [])]
    pieces = [_labelled(writer.piece(in_vector_form(c)), name) for name, c in named.items()]
    pieces += conditions(writer, others)
    lines += [("" if place else "subject to", piece.formula) for place, piece in enumerate(pieces)]
    if program.variables:
        groups = writer.grouped(list(program.variables.values()))
        lines.append(("over", listed(piece for group in groups for piece in _spaces(writer, group)).formula))
    return lines


def conditions(writer: Typesetter, constraints: Iterable[Constraint]) -> list[Piece]:
    """One line for each loop, and for each pair of bounds on one expression."""
    groups = writer.grouped(list(constraints))
    single = [group[0] for group in groups if len(group) == 1 and kind(group[0]) == "Inequality"]
    uppers = {fingerprint(c.args[0]): c for c in single if not c.args[0].is_constant() and c.args[1].is_constant()}
    pairs = {id(c): uppers.pop(fingerprint(c.args[1]), None) for c in single if c.args[0].is_constant()}
    merged = {id(upper) for upper in pairs.values()}
    pieces = []
    for group in groups:
        if (upper := pairs.get(id(group[0]))) is not None:
            pieces.append(related(writer.side(group[0].args[0]), "≤", writer.piece(upper)))
        elif len(group) > 1 and (general := writer.general(group)) is not None:
            last, member = len(group) - 1, writer.piece(general, bound="i")
            pieces.append(filled(f"#,  i = 0, …, {last}", rf"#,\quad i = 0, \dots, {last}", member))
        else:
            pieces += [writer.piece(constraint) for constraint in group if id(constraint) not in merged]
    return pieces


def as_latex(lines: list[Line]) -> str:
    rows = [rf"&\text{{{escaped(words)}}} && {formula.latex}" for words, formula in lines]
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


def _labelled(piece: Piece, name: str) -> Piece:
    return joined("   ", r"\qquad ", [piece, Piece(f"({visible(name)})", rf"\text{{({escaped(name)})}}")])


def _spaces(writer: Typesetter, group: list[Expression]) -> list[Piece]:
    general = writer.general(group) if len(group) > 1 else None
    x, raised = group[0], str.maketrans("0123456789x", "⁰¹²³⁴⁵⁶⁷⁸⁹ˣ")
    letter, sizes = ("S", x.shape[:1]) if is_symmetric(x) else ("R", x.shape)
    text, latex = "x".join(map(str, sizes)).translate(raised), r" \times ".join(map(str, sizes))
    space = Piece({"S": "𝕊", "R": "ℝ"}[letter] + text, rf"\mathbb{{{letter}}}" + f"^{{{latex}}}" * bool(sizes))
    return [related(writer.piece(leaf), "∈", space) for leaf in (group if general is None else [general])]
