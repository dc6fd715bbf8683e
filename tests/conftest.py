import os
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import settings

import keras_w3
from keras_w3.cli.main import main
from tools.draw_cells import draw_field, write_fields

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=80)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def shipped():
    return keras_w3.load()


@pytest.fixture(scope="session", params=["as shipped", "freshly exported"])
def model(request, shipped, tmp_path_factory):
    """The shipped weights, in the committed graph and in one that is made from today's source."""
    if request.param == "as shipped":
        return shipped
    return keras_w3.load(keras_w3.export(shipped.path, tmp_path_factory.mktemp("fresh")))


@pytest.fixture(scope="session")
def signatures(model):
    return model.signatures


@pytest.fixture(scope="session")
def field():
    """An image with touching cells, and its labels."""
    return draw_field(np.random.default_rng(1), (150, 170), cells=16)


@pytest.fixture(scope="session")
def training_folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("data"), np.random.default_rng(2)
    write_fields(folder, [draw_field(rng, (160, 160), cells=20) for _ in range(3)])
    return folder


@pytest.fixture
def run(tmp_path, monkeypatch, shipped):
    """Run the command in an empty folder. A traceback fails the test."""
    Model = keras_w3.inference.model.Model
    # A model's first call takes seconds, and most tests need only the shipped one.
    monkeypatch.setattr(
        keras_w3.inference.model,
        "Model",
        lambda version: shipped if version.absolute() == shipped.path else Model(version),
    )
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


@pytest.fixture(scope="session")
def real_files():
    if "KERAS_W3_SHARED" not in os.environ:
        pytest.skip("KERAS_W3_SHARED is not set")
    return Path(os.environ["KERAS_W3_SHARED"])
