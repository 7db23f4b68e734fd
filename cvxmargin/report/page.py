"""One self-contained web page about a solution."""

import os
from importlib.resources import files
from typing import Any

import jinja2

from ..base.errors import InputError
from ..base.files import write_atomically
from ..base.numbers import a_kind
from ..kkt.solution import Solution
from ..models.problem import Problem
from ..verify.derivation import derive_from
from . import figures, rows, slider, tables, worked
from .formulas import wrapping

_SCRIPTS = ("table.js", "pointing.js", "path.js", "chart.js", "pictures.js", "slider.js")


def save_html(solution: Solution, path: str | os.PathLike[str]) -> None:
    """Write one web page, which works offline, with the problem, its dual, the checks, the samples and figures.

    For a small linear soft-margin SVM the page has a slider for C, which follows the exact solution path.
    A large problem's page lists and draws part of the samples, and says so.

    Parameters
    ----------
    solution : the solution of any built-in problem
    path : str or path
        The file to write. If writing fails, an existing file is left as it was.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import cvxmargin as cm
    >>> solution = cm.solve(cm.SoftmaxProblem([[0], [1], [2]], ["a", "b", "c"]))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_html(solution, page := pathlib.Path(folder, "page.html"))
    ...     "<h1>Softmax regression</h1>" in page.read_text(encoding="utf-8")
    True
    """
    if not isinstance(solution, Solution):
        raise InputError(f"a page cannot be made of {a_kind(solution)}; give a solution of a built-in problem")
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"the path is {a_kind(path)}; give the name of the file to write")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=tables.number, unbroken=tables.unbroken, letters=tables.letters)
    environment.filters.update(linked=rows.linked, wrapping=wrapping, transposed=lambda lines: zip(*lines, strict=True))
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    write_atomically(path, environment.get_template("page.html").render(_contents(solution)))


def _contents(solution: Solution) -> dict[str, Any]:
    problem, report = solution.problem, solution.report
    derivation, sums = derive_from(solution), list(worked.substitution(solution))
    citing = [condition.where for condition in report.conditions] + [step.where for step in derivation.steps]
    citing += [words for total in sums for words in (total.reason, *(caption for _, caption in total.terms))]
    listed = rows.listed(solution, citing)
    columns = rows.columns(solution, listed)
    path, no_slider = slider.path_around(solution)
    name, _, details = problem.describe().partition(", ")
    return {
        "name": name,
        "details": details,
        "problem": problem,
        "solution": solution,
        "statements": problem.statements(),
        "notes": _notes(problem),
        "derivation": derivation,
        "steps": derivation.steps,
        "sums": sums,
        "facts": tables.facts(solution),
        "tables": tables.weights(solution),
        "samples": {
            "unit": "sample" if problem.source.lines is None else "line",
            "numbers": rows.numbering(problem)[listed].tolist(),
            "counted": problem.counted[listed].tolist(),
            "columns": columns,
            "conditions": rows.fillable(report.conditions, columns),
        },
        "slider": path and slider.data(solution, path),
        "no_slider": no_slider,
        "sample_figures": [] if path else figures.of_samples(solution, listed),
        "duality_figures": figures.of_duality(solution, listed),
        "path_figures": path and figures.of_path(path),
        "style": _static("page.css"),
        "script": "\n".join(map(_static, _SCRIPTS if path else _SCRIPTS[:2])),
    }


def _notes(problem: Problem) -> list[str]:
    equal = (problem.sample_weight == 1).all()
    if "C" not in problem.parameters:
        return (
            []
            if equal
            else ["A sample counts as often as its weight says: Cᵢ is multiplied by it, and m is their sum."]
        )
    return [f"Cᵢ is {'C times ' * (not problem.infinite_C)}the weight of sample i{', which here is 1' * bool(equal)}."]


def _static(name: str) -> str:
    return (files(__package__) / "static" / name).read_text(encoding="utf-8")
