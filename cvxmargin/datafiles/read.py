"""Reading a data file of any kind, to train on or to predict."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import dropwhile

from ..base.errors import InputError
from ..base.numbers import quoted, visible
from . import libsvm, workbook
from .cells import NumberReader, plain, tidy
from .columns import ModelColumns, choose, listed, match
from .dataset import Dataset, Layout
from .delimited import MARKS, DelimitedRows, Row, find_delimiter
from .samples import Samples
from .source import read_bytes, text_lines
from .table import Table, find_table
from .tabular import number_reader, read_table


def read_training(
    path: str,
    layout: Layout,
    *,
    label: str | None = None,
    features: str | None = None,
    classes: str | None = None,
    drop_missing: bool = False,
    exact: bool = False,
) -> Dataset:
    """Read labelled samples from a file, or from standard input for ``-``. The options are as the user typed them."""
    warnings: list[str] = []
    with _naming(path, warnings):
        content = _open(path, layout, warnings)
        if isinstance(content, Table):
            columns, label_column = choose(content, label, features, warnings)
            reader = number_reader(content, columns, layout.decimal, exact)
            samples = Samples(reader, classes, drop_missing, training=True)
            dataset = read_table(content, columns, label_column, samples, warnings)
        else:
            _refuse("a LIBSVM file", label=label)
            samples = Samples(NumberReader(".", exact), classes, drop_missing, training=True)
            dataset = libsvm.read_training(content, features, samples, warnings)
    return _with_warnings(dataset, samples.reader, layout, warnings)


def read_for_prediction(
    path: str, layout: Layout, model: ModelColumns, *, drop_missing: bool = False, exact: bool = False
) -> Dataset:
    """Read the features of a saved model, and any labels."""
    warnings: list[str] = []
    with _naming(path, warnings):
        content = _open(path, layout, warnings)
        if isinstance(content, Table):
            found, label = match(content, model, layout.header)
            reader = number_reader(content, found, layout.decimal, exact)
            samples = Samples(reader, None, drop_missing, training=False)
            dataset = read_table(content, found, label, samples, warnings)
        else:
            samples = Samples(NumberReader(".", exact), None, drop_missing, training=False)
            dataset = libsvm.read_for_model(content, model, samples, warnings)
    return _with_warnings(dataset, samples.reader, layout, warnings)


def read_cells(path: str, layout: Layout, names: Sequence[str]) -> tuple[list[Row], list[str]]:
    """A table of text: its header, which holds the lower-case `names`, then the rows below; and any warnings."""

    def from_header(rows: Iterable[Row]) -> list[Row]:
        return list(dropwhile(lambda row: not set(names) <= {tidy(cell).lower() for cell in row.cells}, rows))

    warnings: list[str] = []
    with _naming(path, warnings):
        content = read_bytes(path)
        if content.startswith(workbook.SIGNATURE):
            rows = from_header(workbook.sheet_rows(content, layout, warnings))
        else:
            lines = text_lines(content, layout.encoding, warnings)
            # Cells such as (1, 2) would mislead `find_delimiter`, so the header alone shows it.
            headed = [line for line in lines if all(name in line.lower() for name in names)]
            marks = [mark for mark in MARKS + " " if headed and from_header(DelimitedRows(headed[:20], mark))]
            rows = from_header(DelimitedRows(lines, layout.delimiter or [*marks, ","][0]))
        if not rows:
            raise InputError(f"no row names the columns {listed(names)}; add such a header")
    return [rows[0], *(row for row in rows[1:] if not row.comment)], warnings


def _open(path: str, layout: Layout, warnings: list[str]) -> Table | list[str]:
    """The table in a file, or the lines of a LIBSVM file. The content decides, not the name."""
    content = read_bytes(path)
    if content.startswith(workbook.SIGNATURE):
        _refuse("a workbook", delimiter=layout.delimiter, encoding=layout.encoding)
        return find_table(workbook.sheet_rows(content, layout, warnings), None, layout.header, warnings)
    _refuse("a text file", sheet=layout.sheet)
    lines = text_lines(content, layout.encoding, warnings)
    if layout.delimiter is None and libsvm.is_libsvm(lines):
        _refuse("a LIBSVM file", header=layout.header or None, decimal=layout.decimal == "," or None)
        return lines
    delimiter = layout.delimiter or find_delimiter(lines)
    if delimiter != ";":  # MATLAB ends a row with one, and Excel pads with them; they would join the label
        lines = [line.rstrip(";") for line in lines]
    return find_table(DelimitedRows(lines, delimiter), delimiter, layout.header, warnings)


def _refuse(kind: str, **options: object) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(f"--{name} does not apply to {kind}; omit it")


@contextmanager
def _naming(path: str, warnings: list[str]) -> Iterator[None]:
    """Put the file's name before any fault, and after it the choices that may have led to it."""
    name = "standard input" if path == "-" else visible(str(path))
    try:
        yield
    except InputError as error:
        raise InputError("\nnote: ".join([f"{name}: {error}", *warnings])) from error.__cause__
    except MemoryError:
        raise InputError(f"{name}: there is not enough memory to read it; use a sample of the rows") from None


def _with_warnings(dataset: Dataset, reader: NumberReader, layout: Layout, warnings: list[str]) -> Dataset:
    if reader.grouped and layout.decimal is None:
        value = plain(reader.grouped, reader.mark)
        warnings.append(f"{quoted(reader.grouped)} was read as {value}, with a thousands mark; --decimal confirms it")
    return replace(dataset, warnings=tuple(warnings))
