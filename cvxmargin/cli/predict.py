"""``cvxmargin predict``."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from ..base.errors import InputError
from ..base.numbers import quoted, show, visible
from ..datafiles import Layout, Request
from .layout import layout_options
from .output import json_option, print_json, print_remarks, warn
from .problem import drop_missing_option

if TYPE_CHECKING:
    from ..datafiles.samples import Dataset


@click.command("predict")
@click.argument("model")
@click.argument("file")
@click.option("--label", metavar="NAME", help="The header of the true labels.  [default: as in training]")
@click.option("--float", "in_floats", is_flag=True, help="Use floating point, even with an exact model.")
@drop_missing_option
@layout_options
@json_option
def command(
    model: str, file: str, label: str | None, in_floats: bool, drop_missing: bool, layout: Layout, as_json: bool
) -> None:
    """Label new samples with a saved model.

    MODEL comes from solve --save, and its answer is checked again. FILE is a table, a workbook or a LIBSVM file,
    or - for standard input. If it has labels, the accuracy is reported.
    """
    from ..storage import load

    solution = load(model)
    problem = solution.problem
    # Standardising is done in floats, so there the digits as written would gain nothing.
    exact = problem.is_exact and not in_floats and problem.source.mean is None
    dataset = _read(problem, file, layout, label, drop_missing, exact)
    print_remarks(dataset)
    positions, scores = _predict(solution, dataset, exact)
    truth = _true_positions(problem.classes.tolist(), dataset)
    correct = None if truth is None else int((truth == positions).sum())
    if as_json:
        print_json(
            {
                "samples": len(positions),
                "dropped": dataset.dropped,
                "classes": problem.classes,
                "correct": correct,
                "accuracy": None if correct is None else correct / len(positions),
                "lines": dataset.lines,
                "predicted": problem.classes[positions],
                "labels": dataset.labels,
                "decision" if scores.ndim == 1 else "probabilities": scores,
            }
        )
        return
    columns = {"line": dataset.lines.tolist(), "predicted": problem.classes[positions].tolist()}
    columns |= {"f(x)": map(show, scores)} if scores.ndim == 1 else {"probability": map(show, scores.max(axis=1))}
    if truth is not None:
        columns |= {"label": dataset.labels.tolist(), "": ["wrong" * miss for miss in (truth != positions).tolist()]}
    click.echo("\n".join(_aligned(columns)))
    if correct is not None:
        click.echo(f"\naccuracy {correct / len(positions):.2%} ({correct:,} of {len(positions):,})")


def _read(problem: Any, file: str, layout: Layout, label: str | None, drop_missing: bool, exact: bool) -> "Dataset":
    from ..datafiles.cells import tidy
    from ..datafiles.columns import Trained
    from ..datafiles.read import read
    from ..kernels import Precomputed

    source, count = problem.source, problem.X.shape[1]
    names, columns = source.feature_names, source.columns
    if names and columns is None and source.lines is None:  # a data frame's names are matched like a header
        names, columns = tuple(map(tidy, names)), tuple(range(count))
    precomputed = isinstance(getattr(problem, "kernel", None), Precomputed)
    label_name = source.label_name if label is None else tidy(label)
    model = Trained(replace(source, feature_names=names, label_name=label_name, columns=columns), count, precomputed)
    try:
        dataset = read(Request(file, layout, drop_missing=drop_missing, exact=exact), model)
    except InputError as error:  # the readers name the flag of solve
        raise InputError(str(error).replace("omit --exact", "add --float").replace(", or use --exact", "")) from None
    if label is not None and (dataset.source.label_name or "").casefold() != tidy(label).casefold():
        if names is None or columns is None:
            raise InputError("the model has no column names, so the columns go by position; omit --label")
        raise InputError(f"--label: no column other than the features has the header {quoted(label)}; check the name")
    return dataset


def _predict(solution: Any, dataset: "Dataset", exact: bool) -> tuple[Any, Any]:
    """Each sample's position among the classes, and its f(x) or its probabilities."""
    import numpy as np

    from ..base.inputs import floats
    from ..base.logits import softmax

    with np.errstate(all="ignore"):
        X = solution.problem.source.standardize(dataset.X)
        scores = solution.decide(X)
    if not exact and not (finite := np.isfinite(floats(scores)).reshape(len(scores), -1).all(axis=1)).all():
        raise InputError(f"line {dataset.lines[finite.argmin()]}: the score overflows; check that row's numbers")
    return ((scores > 0).astype(int), scores) if scores.ndim == 1 else (scores.argmax(axis=1), softmax(scores))


def _true_positions(classes: list[Any], dataset: "Dataset") -> Any:
    """Each label's position among the classes, or -1. None if the file has no label that the model knows."""
    import numpy as np

    if dataset.labels is None:
        return None
    distinct, inverse = np.unique(dataset.labels, return_inverse=True)
    spelled = {str(label): k for k, label in enumerate(classes)}
    meant = {_meaning(label): k for k, label in enumerate(classes)}
    truth = np.array([spelled.get(str(label), meant.get(_meaning(label), -1)) for label in distinct.tolist()])[inverse]
    if not (unknown := truth < 0).any():
        return truth
    example = f"{quoted(dataset.labels[unknown.argmax()])} (line {dataset.lines[unknown.argmax()]})"
    if unknown.all():
        fault = f"the labels, such as {example}, are not the model's classes and were not used"
        warn(f"{fault}; check that the columns are those of the training file")
        return None
    warn(f"labels that the model lacks, such as {example}, count as wrong: {unknown.sum():,}")
    return truth


def _meaning(label: Any) -> Any:
    """What a label is, however it was spelled or typed: 1 is "+1" and 1.0, and True is "TRUE"."""
    from ..datafiles.cells import folded, label_of, tidy

    try:
        return folded(label_of(str(label)))
    except InputError:  # a class from Python can have a name that a file reserves, such as "NA"
        return tidy(str(label))


def _aligned(columns: dict[str, Any]) -> Iterator[str]:
    """A table as lines of text. `Table` would take minutes over a million rows."""
    from rich.cells import cell_len

    padded = []
    for name, values in columns.items():
        cells = [name, *map(str, values)]
        shown = {cell: visible(cell) for cell in set(cells)}
        width = max(map(cell_len, shown.values()))
        shown = {cell: text + " " * (width - cell_len(text)) for cell, text in shown.items()}
        padded.append(map(shown.__getitem__, cells))
    return ("  ".join(row).rstrip() for row in zip(*padded, strict=True))
