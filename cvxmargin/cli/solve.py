"""``cvxmargin solve``."""

from typing import Any

import click

from .output import conditions_json, json_option, print_json, require_distinct_files
from .problem import DataRequest, ModelRequest, cost_option, data_options, model_options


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
    cost: str,
    method: str,
    exact: bool,
    save: str | None,
    report: str | None,
    as_json: bool,
) -> None:
    """Solve a problem and check the answer.

    FILE is a table, a workbook or a LIBSVM file, or - for standard input.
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


def _summary(solution: Any) -> dict[str, Any]:
    problem, report = solution.problem, solution.report
    if hasattr(solution, "W"):
        answer = {"model": "softmax", "W": solution.W, "b": solution.b}
    else:
        answer = {"model": "svm", "positive_class": problem.classes.tolist()[1]}
        answer |= {name: getattr(solution, name) for name in ("w", "b", "b_interval", "margin_width", "support")}
    return {
        "samples": problem.X.shape[0],
        "features": problem.X.shape[1],
        "feature_names": problem.source.feature_names,
        "classes": problem.classes,
        "C": problem.C,
        **answer,
        "objective": solution.objective,
        "dual": report.dual,
        "gap": report.gap,
        "ok": report.ok,
        "method": solution.method,
        "conditions": conditions_json(report),
        "mean": problem.source.mean,
        "scale": problem.source.scale,
        "lines": problem.source.lines,
        **{name: getattr(solution, name) for name in ("lam", "mu", "xi")},
    }
