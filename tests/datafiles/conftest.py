import pytest

from cvxmargin.datafiles import Layout
from cvxmargin.datafiles.columns import ModelColumns
from cvxmargin.datafiles.read import read_for_prediction, read_training


@pytest.fixture
def save(tmp_path):
    def save(content):
        path = tmp_path / "data"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return save


@pytest.fixture
def read(save):
    """Read text or bytes as a training file. Options of `Layout` and of the reader are given side by side."""

    def read(content, **options):
        layout = {name: options.pop(name) for name in Layout.__dataclass_fields__ if name in options}
        return read_training(save(content), Layout(**layout), **options)

    return read


@pytest.fixture
def predict(save):
    """Read a file for a model that was trained on a dataset."""

    def predict(content, trained, header=None, **options):
        names = "feature_names", "label_name", "columns", "label_column", "column_count"
        model = ModelColumns(trained.X.shape[1], *(getattr(trained, name) for name in names))
        return read_for_prediction(save(content), Layout(header=header), model, **options)

    return predict
