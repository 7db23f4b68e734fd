"""``cvxmargin path``."""

from dataclasses import asdict, replace
from typing import Any

import click

from .output import json_option, print_json, problem_json
from .problem import DataRequest, ModelRequest, data_options, model_options


@click.command("path")
@click.option(
    "--C-min", "--c-min", "low", default="0.001", show_default=True, metavar="NUMBER", help="Start; may be 0."
)
@click.option(
    "--C-max", "--c-max", "high", default="1000", show_default=True, metavar="NUMBER", help="Stop; may be inf."
)
@click.option("--pieces", is_flag=True, help="Also print w, b, λ and the objective as formulas in C.")
@model_options
@data_options
@json_option
def command(data: DataRequest, model: ModelRequest, low: str, high: str, pieces: bool, as_json: bool) -> None:
    """List every breakpoint in C of a hinge SVM, as fractions.

    FILE is a data file, such as a table or a LIBSVM file, or - for standard input.
    """
    from ..exact.path import path

    if pieces and as_json:
        raise click.UsageError("--pieces prints formulas, which JSON does not hold; leave out one of the two")
    dataset = data.read(exact=True)
    problem: Any = replace(model, model=model.model or "svm").problem(dataset, None)  # `path` refuses other families
    result = path(problem, low, high)
    if not as_json:
        click.echo(result)
        for piece in result.pieces if pieces else ():
            click.echo(f"\n{piece}")
        return
    print_json(
        {
            **{name: value for name, value in problem_json(problem).items() if name != "C"},
            **{name: getattr(result, name) for name in ("C_min", "C_max", "breakpoints")},
            "events": [asdict(event) | {"line": dataset.lines[event.sample]} for event in result.events],
        }
    )
