"""The way from a primal to its dual, in words and symbols. `derive` puts each of these steps to the test."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..base.display import Block, Displayed, Formula
from .algebra import inner, simplified
from .elimination import Reduction
from .lagrangian import Lagrangian
from .recovery import as_multipliers, formulas
from .statement import conditions
from .symbols import Piece, filled, joined, listed
from .trees import kind
from .typeset import Typesetter


@dataclass(frozen=True, repr=False)
class Claim(Displayed):
    """One step towards a dual.

    Attributes
    ----------
    name, title, explanation : str
    formula, latex : str
    """

    name: str
    title: str
    explanation: str
    typeset: Formula
    sort: str = field(default="", compare=False)  # which check suits it
    about: Any = field(default=None, compare=False)

    @property
    def formula(self) -> str:
        return self.typeset.text

    @property
    def latex(self) -> str:
        return self.typeset.latex

    def display(self) -> Iterator[Block]:
        yield f"{self.title}. {self.explanation}"
        yield self.typeset


def _equal(left: Piece, right: Piece) -> Piece:
    return joined(" = ", " = ", [left, right])


def _given(whole: Piece, pieces: list[Piece]) -> Piece:
    return joined(",  with ", r",\quad\text{with}\ ", [whole, listed(pieces)]) if pieces else whole


def claims(lagrangian: Lagrangian, reduction: Reduction, writer: Typesetter) -> Iterator[Claim]:
    program = lagrangian.program
    summands = [program.sense * lagrangian.objective if program.sense < 0 else lagrangian.objective]
    summands += [inner(*pair) for priced in lagrangian.priced if not priced.inner for pair in priced.pairs]
    cones = conditions(writer, [cone for priced in lagrangian.priced if not priced.inner for cone in priced.cone])
    words = "To maximise the objective is to minimise its negative. " * (program.sense < 0) + (
        "Each constraint joins the objective, priced by a multiplier. At a feasible point no such term is positive, "
        "so the least value of L is a lower bound on the optimum."
        if len(summands) > 1
        else "There is no constraint to price, so L is the objective. The dual variables will come from its conjugates."
    )
    whole = _given(filled("L = #", "L = #", writer.summands(summands)), cones)
    yield Claim("lagrangian", "The Lagrangian", words, whole.formula, "lagrangian")
    yield from _conjugates(lagrangian, writer)
    for x in lagrangian.primal.values():
        name, slope = lagrangian.name(x), writer.piece(lagrangian.coefficient(x))
        words = f"L is now affine in {writer.piece(x).text}, so it falls without limit unless this coefficient is zero."
        whole = filled("∂L/∂# = # = 0", r"\frac{\partial L}{\partial #} = # = 0", writer.piece(x), slope)
        yield Claim(
            f"derivative_{name}", f"Stationarity in {writer.piece(x).text}", words, whole.formula, "derivative", x
        )
    for step in reduction.eliminated:
        u, x = writer.piece(step.variable), writer.piece(step.source)
        words = f"Stationarity in {x.text} fixes {u.text}, so this takes its place, in the constraints on {u.text} too."
        whole = _equal(u, writer.piece(step.value))
        yield Claim(f"eliminate_{step.variable.name()}", f"{u.text} drops out", words, whole.formula, "eliminate", step)
    words = "The terms in the primal variables have vanished. What is left of L is the bound, and the dual makes it "
    words += "as large as it can." if program.sense > 0 else "as large as it can, so it minimises the negative."
    remaining = conditions(writer, [part.node for part in reduction.constraints])
    whole = _given(filled("min L = #", r"\min L = #", writer.piece(reduction.objective)), remaining)
    yield Claim("dual_function", "What remains is the dual", words, whole.formula, "dual_function")
    yield from _recoveries(lagrangian, reduction, writer)


def _conjugates(lagrangian: Lagrangian, writer: Typesetter) -> Iterator[Claim]:
    for number, one in enumerate(lagrangian.replaced, 1):
        found = one.conjugate
        summands = [inner(simplified(slope), x) for slope, x in zip(found.slopes, one.node.args, strict=False)]
        summands = [
            part for part in [*summands, simplified(found.value)] if not (part.is_constant() and part.is_zero())
        ]
        over = listed(writer.piece(u) for u in one.variables)
        greatest = filled("max over # of #", r"\max_{#}\ \left(#\right)", over, writer.summands(summands))
        whole = _given(
            _equal(writer.piece(simplified(inner(one.weight, one.node))), greatest),
            conditions(writer, found.constraints),
        )
        words = (
            "A convex function is the greatest of the affine functions below it. "
            f"The new dual variable {over.text} picks one of them, and this term becomes affine in its argument."
        )
        yield Claim(f"conjugate_{number}", "A conjugate", words, whole.formula, "conjugate", one)


def _recoveries(lagrangian: Lagrangian, reduction: Reduction, writer: Typesetter) -> Iterator[Claim]:
    closed, multipliers = formulas(lagrangian, reduction), as_multipliers(lagrangian, reduction)
    for name, x in lagrangian.program.variables.items():
        letter = writer.piece(x)
        if x.id in closed:
            words = "The conjugate's maximum is attained at one point only, so the optimal dual variables fix this one."
            whole, about = _equal(letter, writer.piece(closed[x.id])), (x, closed[x.id])
            yield Claim(f"recover_{name}", f"Recovering {letter.text}", words, whole.formula, "recover", about)
        elif x.id in multipliers and kind(constraint := multipliers[x.id][1]) == "Equality":
            words = "The dual of the dual is the primal, so up to its sign this variable prices its own stationarity."
            whole = filled(
                "# is the multiplier of #", r"#\ \text{is the multiplier of}\ #", letter, writer.piece(constraint)
            )
            yield Claim(f"recover_{name}", f"Recovering {letter.text}", words, whole.formula, "multiplier", x)
