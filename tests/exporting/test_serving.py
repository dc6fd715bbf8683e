"""What TF Serving asks of a model and of its clients, as far as that shows without a server."""

import base64
import json
import os
import re
import runpy
import subprocess
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tensorflow as tf
import tifffile
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from keras_w3.exporting.warm_up import WARM_UP_FILE
from tests.support.paths import EXAMPLES, ROOT


@pytest.fixture(scope="module")
def graph(model):
    return SavedModel.FromString((model.path / "saved_model.pb").read_bytes()).meta_graphs[0]


@pytest.fixture(scope="module")
def definitions(graph):
    return {name: each for name, each in graph.signature_def.items() if not name.startswith("__")}


def answer(signatures, request):
    inputs = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
    (output,) = signatures[request.model_spec.signature_name](**inputs).values()
    return output.numpy()[0]


def test_the_graph_has_no_python_and_no_xla(graph):
    functions = graph.graph_def.library.function
    nodes = [*graph.graph_def.node, *(node for function in functions for node in function.node_def)]
    assert not {node.op for node in nodes if "PyFunc" in node.op or "Xla" in node.op}
    assert not any(each.attr["_XlaMustCompile"].b for each in [*nodes, *functions])


def test_every_signature_suits_rest_and_batching_and_is_documented(definitions):
    manual = (ROOT / "docs" / "serving.md").read_text("utf-8")
    for name, signature in definitions.items():
        assert f"`{name}`" in manual
        for key, tensor in [*signature.inputs.items(), *signature.outputs.items()]:
            assert tensor.tensor_shape.dim[0].size == -1
            allowed = [tf.string] if key.endswith("_bytes") else [tf.float32, tf.int32]
            assert tf.as_dtype(tensor.dtype) in allowed


def test_warm_up_requests_reach_the_network(model, signatures):
    records = tf.data.TFRecordDataset(str(model.path / WARM_UP_FILE)).as_numpy_iterator()
    numbers, png = (PredictionLog.FromString(each).predict_log.request for each in records)
    assert np.array_equal(
        answer(signatures, numbers), imagecodecs.png_decode(answer(signatures, png))
    )
    contrast = signatures["statistics"](image=tf.make_ndarray(numbers.inputs["image"]))
    assert contrast["statistics"][0, 0, 1] > 0


def test_the_grpc_clients_request(model, signatures, field):
    request = runpy.run_path(str(ROOT / "examples/grpc_client.py"))["build_request"](field[0])
    assert np.array_equal(answer(signatures, request), model.segment(field[0], precision="float32"))


def test_the_rest_clients_and_the_manuals_requests(model, signatures, field, tmp_path):
    png = bytes(imagecodecs.png_encode(field[0]))
    request = runpy.run_path(str(ROOT / "examples/rest_client.py"))["build_request"](png)
    body = json.loads(request.data)
    data = [base64.b64decode(instance["b64"]) for instance in body["instances"]]
    reply = signatures[body["signature_name"]](image_bytes=data)["labels_bytes"].numpy()[0]
    assert np.array_equal(
        imagecodecs.png_decode(reply), model.segment(field[0], precision="float32")
    )

    manual = (ROOT / "docs" / "serving.md").read_text("utf-8")
    before_curl, url = re.search(r"^(printf .*) \|\n +curl -d @- (\S+)", manual, re.M).groups()
    (tmp_path / "image.png").write_bytes(png)
    assert json.loads(subprocess.check_output(before_curl, shell=True, cwd=tmp_path)) == body
    assert url == request.full_url


@pytest.fixture
def loader(tmp_path):
    if "KERAS_W3_SERVING_TF" not in os.environ:
        pytest.skip("KERAS_W3_SERVING_TF is not set: see docs/development.md")
    library, program = Path(os.environ["KERAS_W3_SERVING_TF"], "tensorflow"), tmp_path / "program"
    links = ["-l:libtensorflow_cc.so.2", "-l:libtensorflow_framework.so.2", f"-Wl,-rpath,{library}"]
    source = Path(__file__).with_name("run_signature.c")
    flags = [f"-I{library}/include", f"-L{library}", *links]
    subprocess.run(["cc", source, "-o", program, *flags], check=True)
    return program


def test_every_signature_runs_in_tf_servings_tensorflow(
    loader, model, signatures, definitions, run
):
    path = EXAMPLES / "images" / "nuclei_2.tif"
    image = tifffile.imread(path)
    values = {"image": image[None, ..., None], "origin": [[0, 0]], "scale": [0.8]}
    values |= {name: [0.5] for name in ("tau0", "tau1", "gamma1", "gamma2", "sensitivity")}
    values["nuclei_image"] = values["image"]
    values = {name: np.float32(value) for name, value in values.items()}

    def in_python(name):
        (output,) = signatures[name](**{k: values[k] for k in definitions[name].inputs}).values()
        return output.numpy()

    for name in ("statistics", "maps", "probabilities", "baseline", "tile_blocks"):
        values[name.removeprefix("tile_")] = in_python(name)
    values["nuclei"] = in_python("serving_default")
    feeds = {name: [name, value.ndim, *value.shape] for name, value in values.items()}
    for name, value in values.items():
        value.tofile(name)
    values["image_bytes"], feeds["image_bytes"] = [bytes(imagecodecs.png_encode(image))], ["png", 0]
    Path("png").write_bytes(values["image_bytes"][0])

    words = []
    for name, signature in definitions.items():
        (output,) = signature.outputs.values()
        words += [f"{name}.out", output.name, len(signature.inputs)]
        for key, tensor in signature.inputs.items():
            words += [tensor.name, feeds[key][0], tensor.dtype, *feeds[key][1:]]
    calls = " ".join(map(str, words))
    result = subprocess.run([loader, model.path], input=calls, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "2.20.0\n"), result.stderr

    assert run("segment", path, "-m", model.path, "--precision", "float32").exit_code == 0
    labels = tifffile.imread("w3_results/nuclei_2_w3_masks.tif")
    assert labels.max() > 50
    assert np.array_equal(np.fromfile("serving_default.out", np.int32), labels.ravel())
    assert np.array_equal(imagecodecs.png_decode(Path("png.out").read_bytes()), labels)
    for name in definitions.keys() - {"png"}:
        expected = in_python(name).ravel()
        found = np.fromfile(f"{name}.out", expected.dtype)
        assert np.isclose(found, expected, rtol=1e-3, atol=1e-4).mean() > 0.9995, name
