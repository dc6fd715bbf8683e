"""bioimage.io packages: what they hold, and bioimageio.core's own test of them."""

import io
import json
import os
import shutil
import socket
import subprocess
import sys
import tarfile
import threading
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from ruyaml import YAML

import keras_w3
from keras_w3.exporting.bioimageio import package
from keras_w3.exporting.bioimageio.card import card_of
from keras_w3.exporting.bioimageio.request import PackageRequest
from keras_w3.exporting.bioimageio.sample import find_sample
from keras_w3.exporting.bioimageio.weights import WEIGHTS_FILE
from keras_w3.exporting.version import write_version
from keras_w3.graph.frozen import freeze
from keras_w3.models.record import ModelRecord
from keras_w3.network.storage import load_network
from keras_w3.progress import UNWATCHED
from keras_w3.settings import SCRATCH, SHIPPED
from tests.support.paths import ROOT


def read(path, name):
    with ZipFile(path) as archive:
        content = io.BytesIO(archive.read(name))
    readers = {".npy": np.load, ".yaml": YAML(typ="safe").load}
    return readers.get(Path(name).suffix, lambda file: file.read().decode())(content)


def channels_of(path):
    return read(path, "rdf.yaml")["inputs"][0]["axes"][-1]["channel_names"]


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A fitted model of format 1."""
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(ROOT / "tests" / "released" / "0.1.0.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "model" / "1"


@pytest.fixture(scope="module")
def packages(released, tmp_path_factory):
    """A package of each kind of model, all exported without a network."""
    folder, network = tmp_path_factory.mktemp("packages"), freeze(load_network(released))
    record = replace(ModelRecord.read(released), channels=2, channel_names=["488 nm", "#2"])
    two = write_version(folder / "two", lambda x: network(x[..., 1:]), record, None, None)
    exports = {
        "shipped": (None, {"rgb": True}),
        "format 1": (released, {}),
        "two channels": (two, {"authors": ["A Lab", "B Lab"], "license": "CC-BY-4.0"}),
        "ensemble": ([released, released], {"format": "bioimageio"}),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", lambda *_: pytest.fail("A host was looked up."))
        patch.setattr(socket.socket, "connect", lambda *_: pytest.fail("A host was called."))
        return {
            name: keras_w3.export(models, folder / f"{name}.zip", **options)
            for name, (models, options) in exports.items()
        }


@pytest.fixture
def blind(monkeypatch):
    """Skip the slow weights, and find no cell."""

    def write_weights(version, record, folder):
        (folder / WEIGHTS_FILE).touch()
        return lambda image: np.zeros(image.shape[:2], np.int32)

    monkeypatch.setattr(package, "write_weights", write_weights)


def with_two_cells_merged(source, target):
    labels, wrong = read(source, "labels.npy"), io.BytesIO()
    np.save(wrong, np.where(labels == 2, 1, labels))
    description = read(source, "rdf.yaml")
    del description["outputs"][0]["test_tensor"]["sha256"]
    changed = {"labels.npy": wrong.getvalue(), "rdf.yaml": json.dumps(description)}
    with ZipFile(source) as old, ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, changed.get(name) or old.read(name))
    return target


def test_bioimageio_core_passes_each_package_and_fails_a_wrong_one(packages, tmp_path):
    wrong = with_two_cells_merged(packages["format 1"], tmp_path / "wrong.zip")
    script = Path(__file__).with_name("run_bioimageio_core.py")
    own = {"BIOIMAGEIO_CACHE_PATH": "cache"}
    command = [sys.executable, script, *packages.values(), wrong]
    printed = subprocess.check_output(command, cwd=tmp_path, env=os.environ | own)
    found = json.loads(printed.splitlines()[-1])
    status, errors = found["reports"].pop(str(wrong))
    assert status != "passed" and "disagree with" in errors[0]
    assert found["reports"] == {str(path): ["passed", []] for path in packages.values()}
    assert not found["connections"]


def test_the_sample_has_cells_and_the_labels_of_segment(packages, shipped):
    assert all(read(path, "labels.npy").max() > 30 for path in packages.values())
    image, labels = (read(packages["shipped"], f"{name}.npy")[0] for name in ("image", "labels"))
    assert np.array_equal(shipped.segment(image, precision="float32"), labels[..., 0])


def test_a_package_holds_nothing_of_the_users_images(packages, released):
    assert (released / "validation.png").exists()
    with ZipFile(packages["format 1"]) as archive:
        names, weights = archive.namelist(), ZipFile(archive.open(WEIGHTS_FILE)).namelist()
    assert [name for name in names + weights if name.endswith((".png", ".json"))] == ["cover.png"]
    assert "saved_model.pb" in weights


def test_channels_authors_and_licence_are_as_given_and_never_invented(packages):
    def stated(name):
        description = read(packages[name], "rdf.yaml")
        authors = [each["name"] for each in description["authors"]]
        return channels_of(packages[name]), authors, description.get("license")

    rgb, names = ["red", "green", "blue"], ["channel_488_nm", "channel2"]
    assert stated("shipped") == (rgb, ["The keras-w3 contributors"], "BSD-3-Clause")
    assert stated("format 1") == (["channel1"], ["Not stated"], None)
    assert stated("two channels") == (names, ["A Lab", "B Lab"], "CC-BY-4.0")
    assert "488 nm, channel2" in read(packages["two channels"], "README.md")
    card = read(packages["ensemble"], "README.md")
    assert "ensemble of 2" in card and "has not been validated" in card


def test_a_model_fitted_on_colour_takes_rgb_and_the_shipped_one_grey(released, shipped):
    request, colour = (
        PackageRequest(Path("x.zip")),
        replace(ModelRecord.read(released), colour=True),
    )
    assert request.takes_rgb(colour) and not request.takes_rgb(shipped.record)


@pytest.mark.parametrize(
    ("start", "descent"), [(SHIPPED, "come from"), ("other", "may come from"), (SCRATCH, None)]
)
def test_the_card_credits_the_shipped_models_sources(start, descent, released):
    record = replace(ModelRecord.read(released), training={"from": start}, pixel_size=0.325)
    card = card_of(record, PackageRequest(Path("x.zip")))
    assert all(fact in card for fact in (record.validation_summary, "22 px", "0.325 µm", "2019"))
    readme = (ROOT / "saved_models" / "README.md").read_text("utf-8")
    sources = [line for line in readme.splitlines() if line.startswith("|") and "CC-BY" in line]
    assert sources and all((line in card) == bool(descent) for line in sources)
    assert (f"weights {descent} those" in card) == bool(descent) and "](../" not in card


def test_the_users_text_stays_text_in_the_card(released):
    text = "<b>|[link](x)\n# *bold*"
    record = replace(ModelRecord.read(released), channel_names=[text])
    card = card_of(record, PackageRequest(Path("x.zip"), (text,), description=text))
    assert card.count("link") == 3
    assert not any(markup in card for markup in ("<b>", "[link", "# *", "|[", "*bold"))


def test_the_sample_takes_the_look_that_the_model_knows():
    def dark_cells(image):
        is_dark = image[..., 1] < 125
        return is_dark * int(np.median(image[0, :, 1]) > 200)

    image, labels = find_sample(dark_cells, 20, 2, False, UNWATCHED)
    assert image.shape == (200, 200, 2) and 0.2 < labels.mean() < 0.6


def test_a_model_that_finds_no_drawn_cell_is_packaged_with_a_warning(run, blind):
    result = run("export", "-o", "new/細胞.ZIP")
    assert result.exit_code == 0 and "has no sample" in result.stderr
    assert "test_tensor" not in read("new/細胞.ZIP", "rdf.yaml")["outputs"][0]


def test_a_package_is_replaced_only_if_asked_and_only_whole(run, blind):
    Path("x.zip").write_text("mine")
    assert "--overwrite" in run("export", "-o", "x.zip").stderr
    cancel = threading.Event()
    with pytest.raises(keras_w3.Cancelled):
        keras_w3.export(
            None, "x.zip", overwrite=True, cancel=cancel, on_progress=lambda *_: cancel.set()
        )
    assert Path("x.zip").read_text() == "mine" and list(Path().iterdir()) == [Path("x.zip")]
    assert run("export", "-o", "x.zip", "--overwrite").exit_code == 0 and channels_of("x.zip")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("export -o x --format bioimageio", "End its name in .zip"),
        ("export -o x.zip --format onnx", "--format must be one of savedmodel, bioimageio"),
        ("export -o x.zip --license free", "--license must be an SPDX identifier"),
        ("export -o x.zip --author a/b", "--author must be a name"),
        ("export -o x --license MIT", "--license is only for a bioimage.io package"),
        ("export -o folder.zip --overwrite", "is a folder"),
        ("export -o file.zip/x.zip", "is a file"),
        ("export file.zip -o x", "the model folder that it was exported from"),
    ],
)
def test_a_wrong_request_is_refused_and_writes_nothing(words, message, run):
    Path("folder.zip").mkdir()
    Path("file.zip").touch()
    result = run(*words.split())
    assert result.exit_code == 2 and message in result.stderr
    assert len(list(Path().rglob("*"))) == 2


def test_a_model_of_several_channels_takes_no_rgb(packages, run):
    result = run("export", packages["two channels"].with_name("two"), "-o", "x.zip", "--rgb")
    assert result.exit_code == 2 and "Leave out --rgb" in result.stderr


def test_the_missing_extra_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "bioimageio.spec.model.v0_5", None)
    assert "keras-w3[bioimageio]" in run("export", "-o", "x.zip").stderr


def test_a_damaged_model_is_not_packaged(run, shipped):
    shutil.copytree(shipped.path, "model")
    Path("model/saved_model.pb").write_bytes(b"")
    assert "damaged" in run("export", "model", "-o", "x.zip").stderr and not Path("x.zip").exists()
