"""The options that state a problem, which every command that trains shares."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import click

from ..base.errors import InputError
from ..datafiles import Request
from .layout import layout_options
from .output import print_remarks, warn

if TYPE_CHECKING:
    from ..datafiles.samples import Dataset

_KERNEL_OPTIONS = {"degree": ("poly",), "gamma": ("poly", "rbf"), "coef0": ("poly",)}


class DataRequest(Request):
    def read(self, exact: bool = False) -> "Dataset":
        from ..datafiles.read import read

        dataset = read(replace(self, exact=exact))
        print_remarks(dataset)
        return dataset


@dataclass(frozen=True)
class ModelRequest:
    """The model to fit, as the user typed it."""

    model: str | None
    kernel: str
    degree: int | None
    gamma: str | None
    coef0: str | None
    loss: str | None
    intercept: bool
    standardize: bool

    def problem(self, dataset: "Dataset", C: Any) -> Any:
        from ..models.softmax import SoftmaxProblem
        from ..models.svm import SVMProblem

        dataset = self._kernel_rows(dataset)
        source, class_count = dataset.source, len(set(dataset.labels.tolist()))
        if self.standardize:
            if self.kernel == "precomputed":
                raise InputError("--standardize does not apply to a precomputed kernel matrix; omit it")
            source = source.standardizing(dataset.X)
        X, kernel = source.standardize(dataset.X), self._kernel(dataset.X.shape[1])
        if self.model == "softmax" or (self.model is None and class_count > 2):
            if kernel or self.loss:
                remedy = "omit it" if class_count == 2 else "omit it, or keep two classes with --classes A,B"
                raise InputError(f"--{'kernel' if kernel else 'loss'} does not apply to softmax; {remedy}")
            return SoftmaxProblem(X, dataset.labels, C, fit_intercept=self.intercept).with_source(source)
        if class_count > 2:
            raise InputError(f"there are {class_count} classes and an SVM takes two; keep two with --classes A,B")
        loss = self.loss or "hinge"
        return SVMProblem(X, dataset.labels, C, kernel, loss=loss, fit_intercept=self.intercept).with_source(source)

    def _kernel_rows(self, dataset: "Dataset") -> "Dataset":
        from ..datafiles.libsvm import kernel_matrix

        square = kernel_matrix(dataset)
        if square and self.kernel != "precomputed":
            warn("feature 0 looks like the serial numbers of a kernel matrix; if it is one, add --kernel precomputed")
        return square if square and self.kernel == "precomputed" else dataset

    def _kernel(self, feature_count: int) -> Any:
        from ..kernels import RBF, Polynomial, Precomputed

        given: Any = {name: value for name in _KERNEL_OPTIONS if (value := getattr(self, name)) is not None}
        for name in given:
            if self.kernel not in _KERNEL_OPTIONS[name]:
                raise InputError(f"--{name} needs --kernel {' or '.join(_KERNEL_OPTIONS[name])}; add that, or omit it")
        if self.kernel in ("poly", "rbf"):
            given.setdefault("gamma", Fraction(1, feature_count))
            return RBF(**given) if self.kernel == "rbf" else Polynomial(**given)
        return Precomputed() if self.kernel == "precomputed" else None


def _taken(kind: Any, options: dict[str, Any]) -> Any:
    return kind(**{field.name: options.pop(field.name) for field in fields(kind)})


cost_option = click.option(
    "-C", "cost", default="1", show_default=True, metavar="NUMBER", help="The price of errors, such as 0.5, 1/3 or inf."
)
drop_missing_option = click.option(
    "--drop-missing", is_flag=True, help="Skip rows with a missing or non-numeric cell, and say how many."
)


def data_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add FILE and the flags of `DataRequest` to a command, which receives them as one argument, `data`."""

    @click.argument("file")
    @click.option("--label", metavar="COLUMN", help="The label column, by name or number.  [default: the last]")
    @click.option("--features", metavar="A,B", help="The feature columns, by name or number.  [default: the rest]")
    @click.option("--classes", metavar="A,B", help="Keep only the samples with these labels.")
    @drop_missing_option
    @layout_options
    @functools.wraps(command)
    def with_data(**options: Any) -> Any:
        names = "file", "layout", "label", "features", "classes", "drop_missing"
        data = DataRequest(*map(options.pop, names))
        return command(data=data, **options)

    return with_data


def model_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags of `ModelRequest` to a command, which receives them as one argument, `model`."""

    @click.option("--model", type=click.Choice(["svm", "softmax"]), help="[default: svm for two classes, else softmax]")
    @click.option("--kernel", type=click.Choice(["linear", "poly", "rbf", "precomputed"]), default="linear")
    @click.option("--degree", type=int, help="The degree of poly.  [default: 3]")
    @click.option("--gamma", metavar="NUMBER", help="The scale of poly or rbf.  [default: 1/features]")
    @click.option("--coef0", metavar="NUMBER", help="The constant of poly.  [default: 1]")
    @click.option("--loss", type=click.Choice(["hinge", "squared_hinge"]), help="The SVM's loss.  [default: hinge]")
    @click.option("--intercept/--no-intercept", default=True, help="Fit b, or fix it at 0.")
    @click.option("--standardize", is_flag=True, help="Give each feature mean 0 and standard deviation 1.")
    @functools.wraps(command)
    def with_model(**options: Any) -> Any:
        model = _taken(ModelRequest, options)
        return command(model=model, **options)

    return with_model
