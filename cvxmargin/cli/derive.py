"""``cvxmargin derive``."""

import click

from .output import json_option, print_json, problem_json
from .problem import DataRequest, ModelRequest, cost_option, data_options, model_options

_STEP_FIELDS = (
    *("name", "title", "explanation", "formula", "latex"),
    *("left", "relation", "right", "where", "residual", "tolerance", "holds", "sharp"),
)


@click.command("derive")
@cost_option
@model_options
@data_options
@json_option
def command(data: DataRequest, model: ModelRequest, cost: str | None, as_json: bool) -> None:
    """Check the textbook derivation, step by step, on your data.

    FILE is a table, a workbook or a LIBSVM file, or - for standard input.
    """
    import cvxmargin as cm

    dataset = data.read()
    problem = model.problem(dataset, cost)
    derivation = cm.derive(problem)
    if as_json:
        print_json(
            {
                **problem_json(problem),
                "dropped": dataset.dropped,
                "ok": derivation.ok,
                "steps": [{name: getattr(step, name) for name in _STEP_FIELDS} for step in derivation.steps],
                "notes": derivation.notes,
            }
        )
    else:
        click.echo(derivation)
    if not derivation.ok:
        click.get_current_context().exit(1)
