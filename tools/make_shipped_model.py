"""Make saved_models/default."""

import shutil
import tempfile
from pathlib import Path

import click

import keras_w3
from keras_w3.cli.terminal import show_library_messages
from keras_w3.startup import start_tensorflow
from tools.records import ROOT

STEPS = 4000


@click.command()
@click.argument("dsb2018", type=click.Path(exists=True, path_type=Path))
def main(dsb2018: Path) -> None:
    """Train on DSB2018/train, and replace the shipped model."""
    show_library_messages()
    start_tensorflow()
    target = ROOT / "saved_models" / "default" / "1"
    with tempfile.TemporaryDirectory() as model:
        version = keras_w3.fit(dsb2018 / "train", model, start="scratch", steps=STEPS)
        shutil.rmtree(target, ignore_errors=True)
        # The pictures would put training images into the package.
        shutil.copytree(version, target, ignore=shutil.ignore_patterns("*.png"))


if __name__ == "__main__":
    main()
