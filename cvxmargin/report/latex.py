"""A small exact solution, worked through as in a handout."""

from ..base.errors import InputError
from ..base.numbers import a_kind
from ..exact.programs.answers import ExactSolution, NoOptimum
from ..kkt.multiclass_rules import MulticlassSolution
from ..kkt.solution import MarginSolution, Solution
from . import tex
from .latex_margin import MarginWorking
from .latex_program import ProgramWorking


def latex(solution: Solution | ExactSolution | NoOptimum) -> str:
    r"""A worked solution of a small SVM or of a small linear or quadratic model, as a whole LaTeX document in ASCII.

    For an SVM of any family it states the problem, forms the dual with this data's numbers, solves for λ, recovers
    w and b, and checks every KKT condition, all in fractions. For a cvxpy model it writes out each row and checks the
    answer, or the proof that there is none. It compiles with pdflatex and the standard packages.

    Parameters
    ----------
    solution : exact solution, or an error's certificate
        With at most 20 samples, 10 features and 60 multipliers, or 20 unknowns and 30 rows, and 30 digits in any
        numerator or denominator.

    Raises
    ------
    InputError
        If the solution is not an exact one of an SVM or a cvxpy model, or is past a limit.

    Examples
    --------
    >>> import cvxmargin as cm
    >>> solution = cm.solve(cm.SVMProblem([[0], [1], [2], [5]], [-1, 1, -1, 1], C=1), exact=True)
    >>> r"\lambda_{0} = \frac{7}{25}" in latex(solution)
    True
    """
    if isinstance(solution, ExactSolution | NoOptimum):
        return tex.render("program.tex", {"given": tex.fraction}, work=ProgramWorking(solution))
    if not isinstance(solution, MarginSolution | MulticlassSolution):
        remedy = "a worked solution needs solve(problem, exact=True) of an SVMProblem, its relatives or a cvxpy model"
        raise InputError(f"this is {a_kind(solution)}; {remedy}")
    if not solution.problem.is_exact:
        raise InputError("this solution is in floats and a worked solution needs fractions; solve with exact=True")
    work = MarginWorking(solution)
    return tex.render("solution.tex", {"given": work.given}, problem=solution.problem, solution=solution, work=work)
