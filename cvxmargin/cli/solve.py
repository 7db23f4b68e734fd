"""``cvxmargin solve``."""

from typing import TYPE_CHECKING, Any

import click

from .output import conditions_json, json_option, print_json, problem_json, require_distinct_files
from .problem import DataRequest, ModelRequest, cost_option, data_options, model_options

if TYPE_CHECKING:
    from ..kkt.solution import Solution


@click.command("solve")
@cost_option
@model_options
@click.option("--method", type=click.Choice(["auto", "primal", "dual", "fast"]), default="auto", help="The route.")
@click.option("--exact", is_flag=True, help="Solve in fractions, reading decimals as written.")
@data_options
@click.option("--save", metavar="PATH", help="Write the solution file. With --exact it is a certificate.")
@click.option("--report", metavar="PATH", help="Write a self-contained HTML page.")
@json_option
def command(
    data: DataRequest,
    model: ModelRequest,
    cost: str | None,
    method: str,
    exact: bool,
    save: str | None,
    report: str | None,
    as_json: bool,
) -> None:
    """Solve a problem and check the answer.

    FILE is a data file, such as a table or a LIBSVM file, or - for standard input.
    """
    import cvxmargin as cm

    require_distinct_files(data.file, save, report)
    dataset = data.read(exact)
    solution = cm.solve(model.problem(dataset, cost), method, exact)
    try:  # the files come first, since whoever reads the output may stop at any line
        if save is not None:
            cm.save(solution, save)
        if report is not None:
            cm.report.save_html(solution, report)
    finally:
        if as_json:
            print_json(_summary(solution) | {"dropped": dataset.dropped})
        else:
            click.echo(solution)


def _summary(solution: "Solution") -> dict[str, Any]:
    report, source = solution.report, solution.problem.source
    return {
        **problem_json(solution.problem),
        "feature_names": source.feature_names,
        **solution.summary(),
        "objective": solution.objective,
        **{name: getattr(report, name) for name in ("dual", "gap", "rounding", "ok")},
        "method": solution.method,
        "solver_gap": solution.solver_gap,
        "lam_is_unique": _lam_is_unique(solution),
        "conditions": conditions_json(report),
        **{name: getattr(source, name) for name in ("mean", "scale", "lines")},
        **{name: getattr(solution, name) for name in ("lam", "mu", "xi")},
    }


def _lam_is_unique(solution: "Solution") -> bool | None:
    """None if the family has no such test, or if so many samples lie on a margin that it would outlast the solve."""
    from ..base.limits import LEAST_NORM_SAMPLES

    if hasattr(solution, "tight") and solution.tight.sum() > LEAST_NORM_SAMPLES:
        return None
    return getattr(solution, "lam_is_unique", None)
