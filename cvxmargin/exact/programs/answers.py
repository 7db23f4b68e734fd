"""What the user gets from an exact solve: an optimum, or the proof that there is none."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from flint import fmpq

from ...base.arrays import Array, from_fmpq
from ...base.display import Block, Displayed, Formula, Table
from ...base.errors import CvxmarginError, InfeasibleError, InputError, KKTError, NoMinimizerError
from ...base.numbers import Number, show, show_vector
from ...kkt.general.solution import SHOWN_ROWS, ProgramSolution
from ...kkt.report import Report
from ...program.rational_formulas import NUMBER, linear_sum
from .conditions import check
from .names import UNFOLDED, Names, entry_names
from .qp import ZERO, Proof, RationalQP, Vector
from .uniqueness import unique_multipliers, unique_values

if TYPE_CHECKING:
    import cvxpy as cp

_SHOWN = 8  # items in a sentence


@dataclass(frozen=True, repr=False, eq=False)
class ExactSolution(ProgramSolution):
    """The optimum of a linear or convex quadratic model, in fractions. `cvxmargin.save` writes its certificate.

    Examples
    --------
    >>> import cvxpy as cp
    >>> import cvxmargin as cm
    >>> x = cp.Variable(2, name="x", nonneg=True)
    >>> budget = x[0] + x[1] <= 1 / 3
    >>> solution = cm.solve(cp.Problem(cp.Maximize(2 * cp.sum(x)), [budget]), exact=True)
    >>> print(solution.objective, solution.multiplier(budget))
    2/3 2
    >>> solution.value_is_unique(x), solution.multiplier_is_unique(budget)
    (False, True)
    """

    qp: RationalQP
    proof: Proof
    names: Names

    @property
    def ratios(self) -> dict[float, Fraction]:
        """The model's floats that were read as simple ratios, such as 0.3333333333333333 as 1/3."""
        return dict(self.names.ratios)

    def value_is_unique(self, variable: "cp.Variable | str") -> bool:
        """Whether this variable has the same value in every optimum."""
        return not np.asarray(self._movable.value(variable)).any()

    def multiplier_is_unique(self, constraint: "cp.Constraint | str | int") -> bool:
        """Whether this constraint has no other optimal multiplier."""
        return not np.asarray(self._movable.multiplier(constraint)).any()

    @cached_property
    def _movable(self) -> ProgramSolution:
        """1 for each entry that differs between optima, and 0 for the others."""
        flags = unique_values(self.qp, self.proof), unique_multipliers(self.qp, self.proof)
        return self.names.lookup(*([fmpq(int(not unique)) for unique in part] for part in flags))

    def not_unique(self) -> tuple[list[str], list[str]]:
        """The names of the variables that differ between optima, and of the constraints whose multipliers do."""
        variables = [v.name for v in self._movable.variables if v.value.any()]
        return variables, [c.name for c in self._movable.constraints if c.multipliers[0].any()]

    def display(self) -> Iterator[Block]:
        *tables, verdict = super().display()
        yield from tables
        variables, constraints = map(_listed, self.not_unique())
        remarks = [f"Other optima differ in {variables}." if variables else "The optimal values are unique."]
        if self.constraints:
            remarks += [
                f"Other multipliers would do for {constraints}." if constraints else "The multipliers are unique."
            ]
        yield " ".join([*remarks, readings(self.names)]).strip()
        yield verdict


@dataclass(frozen=True, repr=False, eq=False)
class NoOptimum(Displayed):
    """The proof that a model is infeasible or unbounded. It is an error's `certificate`, and `cvxmargin.save` takes it.

    Attributes
    ----------
    outcome : {"infeasible", "unbounded"}
    report : kkt.Report

    Examples
    --------
    >>> import cvxpy as cp
    >>> import cvxmargin as cm
    >>> x = cp.Variable(name="x")
    >>> try:
    ...     cm.solve(cp.Problem(cp.Minimize(x), [x >= 3, x <= 1]), exact=True)
    ... except cm.InfeasibleError as error:
    ...     print(error.certificate.multiplier(0), error.certificate.multiplier(1))
    1/2 1/2
    """

    qp: RationalQP
    proof: Proof
    names: Names
    report: Report

    @property
    def outcome(self) -> str:
        return self.proof.outcome

    def multiplier(self, constraint: "cp.Constraint | str | int") -> Array | Number | list[Array | Number]:
        """For an infeasible model, this constraint's weight in the sum that gives 0 ≤ −1."""
        return self._read("infeasible", [], self.proof.y).multiplier(constraint)

    def value(self, variable: "cp.Variable | str") -> Array | Number:
        """For an unbounded model, this variable's value at a feasible point."""
        return self._read("unbounded", self.proof.x, []).value(variable)

    def ray(self, variable: "cp.Variable | str") -> Array | Number:
        """For an unbounded model, this variable's part of a direction that improves the objective for ever."""
        return self._read("unbounded", self.proof.ray, []).value(variable)

    def _read(self, outcome: str, x: Vector, y: Vector) -> ProgramSolution:
        if outcome != self.outcome:
            remedy = (
                "ask for a constraint's multiplier" if outcome == "unbounded" else "ask for a variable's value or ray"
            )
            raise InputError(f"the model is {self.outcome}, and only an {outcome} one's proof has that; {remedy}")
        return self.names.lookup(x or [ZERO] * len(self.qp.q), y or [ZERO] * len(self.qp.b))

    def _weighted_rows(self) -> list[tuple[int, Fraction, str]]:
        """Each row of the contradiction, with its weight and where it comes from."""
        sources = self.names.row_sources(self.qp)
        return [(i, from_fmpq(weight), sources[i]) for i, weight in enumerate(self.proof.y) if weight]

    def _row_text(self, i: int) -> str:
        unknowns, row = entry_names(self.names.variables), sorted(self.qp.A[i].items())
        terms = [(from_fmpq(entry), Formula(unknowns.get(j, f"aux[{j}]"), "")) for j, entry in row[:_SHOWN]]
        left, right = linear_sum(terms), linear_sum([(from_fmpq(self.qp.b[i]), NUMBER)])
        return f"{left.text}{' + …' * (len(row) > _SHOWN)} {'=' if self.qp.equal[i] else '≤'} {right.text}"

    def explanation(self) -> str:
        """The proof in one sentence."""
        if self.outcome == "infeasible":
            rows = self._weighted_rows()
            stated = [f"{show(weight)} × {source}" for _, weight, source in rows if source != UNFOLDED]
            added = _listed(stated) + ", with the bounds that define their atoms," * (len(stated) < len(rows))
            return f"the constraints contradict each other: adding up {added} gives 0 ≤ −1"
        start, ray = (
            _listed([f"{part.name} = {_shown(part.of(vector))}" for part in self.names.variables])
            for vector in (self.proof.x, self.proof.ray)
        )
        way = "falls" if self.names.sense > 0 else "rises"
        return f"the objective {way} without limit: the point {start} is feasible, and stays so along the ray {ray}"

    def error(self) -> CvxmarginError:
        if self.outcome == "infeasible":
            return InfeasibleError(f"{self.explanation()}; drop or loosen one of them", certificate=self)
        return NoMinimizerError(f"{self.explanation()}; add a constraint that stops it", certificate=self)

    def display(self) -> Iterator[Block]:
        if self.outcome == "infeasible":
            yield "Infeasible. These constraints, added with these weights, give 0 ≤ −1."
            weighted = self._weighted_rows()
            rows = [[weight, source, self._row_text(i)] for i, weight, source in weighted[:SHOWN_ROWS]]
            yield Table(["weight", "constraint", "which says"], rows)
            if len(weighted) > SHOWN_ROWS:
                yield f"… and {len(weighted) - SHOWN_ROWS:,} more."
            if any(source == UNFOLDED for _, _, source in weighted):
                yield "Each aux is a new unknown that stands for part of an atom, as t does for |x| when −t ≤ x ≤ t."
        else:
            way = "lowers" if self.names.sense > 0 else "raises"
            yield f"Unbounded. Each step along the ray stays feasible, and {way} the objective by at least 1."
            rows = [[v.name, _shown(v.of(self.proof.x)), _shown(v.of(self.proof.ray))] for v in self.names.variables]
            yield Table(["variable", "feasible point", "ray"], rows)
        yield f"Verified: all {len(self.report.conditions)} conditions hold exactly. {readings(self.names)}".strip()


def checked(qp: RationalQP, proof: Proof, names: Names, active: Sequence[Array] = ()) -> ExactSolution | NoOptimum:
    """The answer that a proof about a convex programme gives, if it holds."""
    report = check(qp, proof, names.sense)
    if not report.ok:
        raise KKTError(f"The proof that the model is {proof.outcome} fails at {', '.join(report.failed)}.", report)
    if proof.outcome != "optimal":
        return NoOptimum(qp, proof, names, report)
    assert report.primal is not None
    parts = names.solved(proof.x, proof.y, active)
    return ExactSolution(names.problem, report.primal, report, "exact", *parts, qp, proof, names, legend=names.legend)


def readings(names: Names) -> str:
    """Which floats were read as ratios, in words."""
    read = [f"{value!r} as {ratio}" for value, ratio in names.ratios.items()]
    return f"Floats were read as ratios: {_listed(read)}." if read else ""


def _listed(items: list[str]) -> str:
    items = items if len(items) <= _SHOWN else [*items[:_SHOWN], f"{len(items) - _SHOWN:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def _shown(values: Array) -> str:
    return show_vector(values.ravel()) if values.ndim else show(values.item())
