"""Models that were damaged on their way, or made by someone else."""

import json
import shutil
from pathlib import Path

import pytest
import tensorflow as tf

import keras_w3
from keras_w3 import InputError
from keras_w3.exporting.flatbuffer import ModelWriter
from keras_w3.network.storage import load_network


@pytest.mark.parametrize(
    ("operation", "write"),
    [
        ("WriteFile", lambda: tf.io.write_file("written", "text")),
        (
            "SaveV2",
            lambda: tf.raw_ops.SaveV2(
                prefix="written", tensor_names=["x"], shape_and_slices=[""], tensors=[1.0]
            ),
        ),
    ],
)
def test_a_graph_that_could_write_a_file_is_not_run(operation, write, shipped, run):
    module = tf.Module()
    module.statistics = tf.function(lambda: tf.cond(tf.constant(True), write, tf.no_op), [])
    tf.saved_model.save(module, "model/1")
    record = json.loads((shipped.path / "model.json").read_text()) | {"checksums": {}}
    Path("model/1/model.json").write_text(json.dumps(record))
    with pytest.raises(InputError, match=rf"never exports \({operation}\)"):
        keras_w3.load("model")
    assert not list(Path().glob("written*"))


def test_an_8_bit_copy_that_could_call_tensorflow_is_not_run(shipped, tmp_path):
    version, writer = Path(shutil.copytree(shipped.path, tmp_path / "1")), ModelWriter()
    given = writer.images(5)
    model = writer.finish(given, writer.apply("CUSTOM", [given.index], writer.images(4)))
    (version / "maps.tflite").write_bytes(model)
    shipped.record.write(version)
    with pytest.raises(InputError, match=r"maps.tflite: .* never exports \(CUSTOM\)"):
        keras_w3.load(version)


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("saved_model.pb", keras_w3.load),
        ("maps.tflite", keras_w3.load),
        ("network.keras", load_network),
    ],
)
def test_a_zeroed_page_in_the_weights_is_noticed(name, load, shipped, tmp_path):
    version = Path(shutil.copytree(shipped.path, tmp_path / "1"))
    with (version / name).open("r+b") as file:
        file.seek(1_000_000)
        file.write(bytes(4096))
    with pytest.raises(InputError, match=f"{name}: is incomplete or damaged"):
        load(version)
