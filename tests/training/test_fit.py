import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
import tifffile
from scipy import ndimage

import keras_w3
from keras_w3 import InputError, Settings, make_dataset
from keras_w3.correction import edits
from keras_w3.correction.corrections import Corrections
from keras_w3.correction.folder import list_images
from keras_w3.errors import DivergedError
from keras_w3.metrics.incomplete import MatchCounts
from keras_w3.models.checkpoint import Checkpoint
from keras_w3.network.storage import load_network
from keras_w3.network.unet import without_size_outputs
from keras_w3.settings import SHIPPED
from keras_w3.training import stages
from keras_w3.training.resuming import checkpoint_to_resume
from keras_w3.training.start import default_start, first_checkpoint
from tests.support.paths import EXAMPLES
from tools.benchmarks.weaken import keep_share
from tools.draw_cells import draw_field, write_fields

SMALL = {"crop_size": 48, "precision": "float32"}


@pytest.fixture(scope="module")
def large_cells():
    return draw_field(np.random.default_rng(3), (320, 420), cells=26, diameter=44)


@pytest.fixture(scope="module")
def fitted(large_cells, tmp_path_factory):
    """A version fitted on a single image, whose cells need rescaling."""
    folder = tmp_path_factory.mktemp("fitted")
    write_fields(folder, [large_cells])
    metadata = {"imagej": True, "resolution": (2, 2), "metadata": {"unit": "um"}}
    tifffile.imwrite(folder / "images" / "nuclei_1.tif", large_cells[0], **metadata)
    return keras_w3.fit(folder, folder / "model", start="scratch", steps=150, **SMALL)


@pytest.fixture
def exported(monkeypatch):
    """Skips the export, and collects the checkpoints that reach it."""
    checkpoints = []
    monkeypatch.setattr(
        stages, "export_best", lambda _, __, state, *rest: checkpoints.append(state)
    )
    return checkpoints


def equal_arrays(first, second):
    return all(np.array_equal(a, b) for a, b in zip(first, second, strict=True))


def test_images_of_two_pixel_sizes_come_to_one_scale(field, tmp_path, monkeypatch):
    fine = ndimage.zoom(field[0], 3, order=1), ndimage.zoom(field[1], 3, order=0)
    write_fields(tmp_path, [field, fine])
    for number, image, resolution in ((1, field[0], 1), (2, fine[0], 3)):
        metadata = {"imagej": True, "resolution": (resolution,) * 2, "metadata": {"unit": "um"}}
        tifffile.imwrite(tmp_path / f"images/nuclei_{number}.tif", image, **metadata)
    prepared = []
    monkeypatch.setattr(stages, "export_best", lambda *given: prepared.append(given[3]))
    keras_w3.fit(tmp_path, tmp_path / "model", val=tmp_path, start="scratch", steps=1, **SMALL)
    (data,) = prepared
    assert {each.labels.shape for each in data.training + data.validation} == {field[1].shape}
    assert data.pixel_size == 1 and data.cell_diameter == pytest.approx(22, abs=2)


def test_a_fit_learns_colour_that_grey_would_hide(rng, tmp_path):
    def in_colour():
        image, labels = draw_field(rng, (128, 128), cells=12)
        return np.dstack([image, 0 * image + 500, 1000 - image.astype(int)]), labels

    images, labels = zip(*(in_colour() for _ in range(4)), strict=True)
    data = ([*images[1:], images[1][..., 0]], [*labels[1:], labels[1]])
    model = keras_w3.load(keras_w3.fit(data, tmp_path, start="scratch", steps=120, **SMALL))
    assert model.record.colour and not model.record.estimates_size
    assert keras_w3.evaluate(model.segment(images[0]), labels[0])["pq"] > 0.6


def test_fit_learns_from_a_single_image(fitted):
    image, labels = draw_field(np.random.default_rng(4), (256, 256), cells=10, diameter=44)
    assert keras_w3.evaluate(keras_w3.load(fitted.parent).segment(image), labels)["pq"] > 0.6


def test_cells_three_times_larger_are_rescaled_by_their_pixel_size(fitted, run):
    image, truth = draw_field(np.random.default_rng(4), (200, 200), cells=7, diameter=44)
    image, truth = ndimage.zoom(image, 3, order=1), ndimage.zoom(truth, 3, order=0)
    Path("in").mkdir()
    tifffile.imwrite("in/fine.tif", image, imagej=True, resolution=(6, 6), metadata={"unit": "um"})
    tifffile.imwrite("in/print.tif", image, resolution=(300, 300), resolutionunit="inch")
    tifffile.imwrite("in/wrong.ome.tif", image, metadata={"PhysicalSizeX": 50})
    result = run("segment", "in", "-m", fitted)
    assert "wrong.ome.tif: By its pixel size of 50" in result.stderr and result.exit_code == 1
    assert "rescaled by their pixel size: 1, such as fine" in result.stderr
    assert keras_w3.evaluate(tifffile.imread("w3_results/fine_w3_masks.tif"), truth)["pq"] > 0.6
    scales = [
        each.get("scale")
        for each in json.loads(Path("w3_results/w3_run.json").read_text())["images"]
    ]
    assert scales[1] == pytest.approx(3 * scales[0])


def test_fit_learns_from_two_channels_of_a_stack_and_finds_them_by_name(run, rng):
    fields = [draw_field(rng, (128, 128), cells=12) for _ in range(5)]
    cells, labels = (np.stack(part) for part in zip(*fields, strict=True))
    # Only the first channel shows the cells, and the second has others.
    stack = np.stack([cells, cells[::-1, ::-1], 0 * cells], axis=1)
    Path("data").mkdir()
    names = ["DAPI", "GFP", "Cy5"]
    tifffile.imwrite(
        "data/x.ome.tif", stack[1:], metadata={"axes": "TCYX", "Channel": {"Name": names}}
    )
    tifffile.imwrite("data/x_masks.tif", labels[1:], photometric="minisblack")
    version = keras_w3.fit("data", "model", channel="1,gfp", steps=120, **SMALL)
    assert json.loads((version / "model.json").read_text())["channel_names"] == ["DAPI", "GFP"]
    tifffile.imwrite(
        "y.ome.tif", stack[0, ::-1], metadata={"axes": "CYX", "Channel": {"Name": names[::-1]}}
    )
    assert run("segment", "y.ome.tif", "-m", "model", "--tile", 64).exit_code == 0
    assert keras_w3.evaluate(tifffile.imread("w3_results/y_w3_masks.tif"), labels[0])["pq"] > 0.6
    result = run("segment", EXAMPLES / "images", "-m", "model")
    assert result.exit_code == 1 and "the model takes 2 (DAPI, GFP)" in result.stderr


def test_cells_without_an_outline_are_found_unless_the_labels_are_called_complete(tmp_path, rng):
    fields = [draw_field(rng, (200, 200), cells=30) for _ in range(5)]
    write_fields(tmp_path, [(image, keep_share(rng, labels, 0.25)) for image, labels in fields[1:]])
    image, truth = fields[0]
    default, complete = (
        keras_w3.load(
            keras_w3.fit(tmp_path, tmp_path / name, start="scratch", steps=200, **SMALL, **options)
        )
        for name, options in {"default": {}, "complete": {"complete": True}}.items()
    )
    assert keras_w3.evaluate(default.segment(image), truth)["pq"] > 0.6
    assert default.record.training["annotated_share"] == pytest.approx(0.25, abs=0.1)
    assert default.record.validation["watershed"]["pq"] > 0.5
    background = [m.predict(image).probabilities[truth > 0, 0].mean() for m in (default, complete)]
    assert background[0] < background[1] / 2
    assert complete.record.training["annotated_share"] == 1


def test_the_model_folder_is_a_serving_base_path(fitted):
    assert [path.name for path in fitted.parent.iterdir()] == ["1"]
    files = {"saved_model.pb", "network.keras", "model.json", "training.png", "validation.png"}
    assert files <= {path.name for path in fitted.iterdir()}
    record = json.loads((fitted / "model.json").read_text())
    assert record["cell_diameter"] == pytest.approx(44, abs=3)
    assert record["scale"] == pytest.approx(26 / record["cell_diameter"])
    assert (record["format_version"], record["pixel_size"]) == (2, 0.5)
    untuned = {row["step"]: row["pq"] for row in record["training"]["history"]}
    assert (
        record["validation"]["watershed"]["pq"] >= untuned[record["training"]["best_step"]] - 0.05
    )


def test_fine_tuning_starts_from_the_model_and_adds_a_version(
    fitted, training_folder, tmp_path, run
):
    shutil.copytree(fitted, tmp_path / "model" / "1")
    options = ["--steps", 1, "--learning-rate", 1e-12, "--val", training_folder]
    result = run("fit", training_folder, "-o", "model", "--from", "model", *options)
    assert result.exit_code == 0
    assert (
        "Training from model on the " in result.stderr
        and "on 3 that are set aside" in result.stderr
    )
    before, after = (load_network(f"model/{n}").trainable_weights for n in (1, 2))
    assert all(np.allclose(a, b, atol=1e-6) for a, b in zip(before, after, strict=True))


def test_a_fit_that_only_harms_the_shipped_model_keeps_its_weights(
    training_folder, tmp_path, exported
):
    keras_w3.fit(training_folder, tmp_path, steps=5, learning_rate=0.5, **SMALL)
    (checkpoint,) = exported
    assert (checkpoint.state.step, checkpoint.state.best_step) == (5, 0)
    assert equal_arrays(
        checkpoint.best_weights, without_size_outputs(load_network(None)).get_weights()
    )


@pytest.mark.parametrize(
    ("options", "channels"),
    [({}, 2), ({"recipe": "paper"}, 1), ({"loss": "bwm"}, 1), ({"depth": False}, 1)],
)
def test_other_inputs_outputs_or_losses_start_from_scratch(options, channels):
    assert default_start(Settings(**options), channels) == "scratch"


def test_the_shipped_model_can_be_exported_again(shipped, field, tmp_path):
    again = keras_w3.load(keras_w3.export(shipped.path, tmp_path))
    assert np.array_equal(again.segment(field[0]), shipped.segment(field[0]))


def test_scratch_is_seeded_and_ignores_the_output_folder(fitted):
    def weights(seed):
        return first_checkpoint(Settings(seed=seed), "scratch")[0].weights

    assert checkpoint_to_resume(fitted.parent, "scratch", False, {}) is None
    assert equal_arrays(weights(0), weights(0))
    assert not equal_arrays(weights(0), weights(1))


def test_cells_accepted_from_a_model_do_not_vote_for_it(shipped, field, tmp_path, exported):
    tifffile.imwrite(tmp_path / "x.tif", field[0])
    (image,) = list_images(tmp_path)
    with image.open() as stack:
        corrections = Corrections(image, stack)
    corrections.propose(0, shipped.segment(field[0]))
    corrections.apply(0, edits.accept, np.argwhere(field[1] > 0))
    # This rate ruins the network, whose last weights would otherwise be passed over.
    keras_w3.fit(tmp_path, tmp_path / "model", steps=5, learning_rate=0.3, **SMALL)
    state = exported[0].state
    assert state.best_step == 5 and state.history[-1]["pq"] < state.best_pq - 0.3


def test_fine_tuning_leaves_the_batch_norms_alone(training_folder, tmp_path, exported):
    keras_w3.fit(training_folder, tmp_path, steps=2, **SMALL)
    before = first_checkpoint(keras_w3.Settings(), SHIPPED)[1]
    for old, new in zip(before.weights, exported[0].weights, strict=True):
        assert np.array_equal(old, new) == ("batch_normalization" in old.path)


def test_ctrl_c_and_resume_equal_an_unbroken_run(training_folder, tmp_path, exported):
    def press_ctrl_c(progress, seconds_left):
        if 0.45 < progress < 0.5:
            signal.raise_signal(signal.SIGINT)

    keras_w3.fit(training_folder, tmp_path / "whole", steps=10, **SMALL)
    with pytest.raises(KeyboardInterrupt):
        keras_w3.fit(training_folder, tmp_path / "cut", steps=10, on_progress=press_ctrl_c, **SMALL)
    for options, cause in [
        ({}, "Add `resume=True`"),
        ({"resume": True, "start": "other"}, "began from the shipped model"),
        ({"resume": True, "seed": 5}, "began with `seed` 0"),
        ({"resume": True, "complete": True}, "began with `complete` False"),
        ({"resume": True, "val": training_folder}, "other images or annotations"),
    ]:
        with pytest.raises(InputError, match=cause):
            keras_w3.fit(training_folder, tmp_path / "cut", **options)
    changed = shutil.copytree(training_folder, tmp_path / "changed") / "images" / "nuclei_1.tif"
    tifffile.imwrite(changed, tifffile.imread(changed)[::-1])
    with pytest.raises(InputError, match="other images or annotations"):
        keras_w3.fit(tmp_path / "changed", tmp_path / "cut", resume=True)
    keras_w3.fit(training_folder, tmp_path / "cut", resume=True)

    whole, resumed = exported
    assert resumed.state.settings["learning_rate"] == 0.0007
    for part in ("weights", "best_weights", "optimiser"):
        pairs = zip(getattr(whole, part), getattr(resumed, part), strict=True)
        assert all(np.allclose(a, b, atol=1e-5) for a, b in pairs)
    assert keras.Model.from_config(resumed.network).weights, "It could not be resumed again."
    for part in ("step", "best_step", "best_pq", "annotated_share"):
        assert getattr(whole.state, part) == getattr(resumed.state, part)


def test_a_killed_fit_resumes_and_keeps_its_best_weights(training_folder, tmp_path, exported):
    path = tmp_path / "checkpoint.npz"
    command = [sys.executable, "-m", "keras_w3", "fit", training_folder, "-o", tmp_path]
    with subprocess.Popen([*command, "--steps", "60"]) as process:
        while process.poll() is None and not (
            path.exists() and Checkpoint.read(path).state.history
        ):
            time.sleep(0.1)
        process.kill()
    killed = Checkpoint.read(path)
    assert 0 < killed.state.step < 60
    killed.state.best_tally = MatchCounts(200.0, 100, 0, 0, 0, 0)
    killed.write(path)

    keras_w3.fit(training_folder, tmp_path, resume=True, steps=killed.state.step + 1)
    (resumed,) = exported
    assert resumed.state.step == resumed.optimiser[0] == killed.state.step + 1
    assert equal_arrays(resumed.best_weights, killed.best_weights)
    assert not equal_arrays(resumed.weights, killed.weights)


@pytest.mark.parametrize("start", ["scratch", None])
def test_a_nan_loss_stops_and_keeps_good_weights(start, training_folder, tmp_path, monkeypatch):
    def turning_nan(*arguments, **options):
        dataset = make_dataset(*arguments, **options)
        spoilt = dataset.map(lambda batch: {**batch, "weights": batch["weights"] * np.nan})
        return dataset.take(4).concatenate(spoilt)

    monkeypatch.setattr(stages, "make_dataset", turning_nan)
    with pytest.raises(DivergedError, match=r"step 5.*last_good"):
        keras_w3.fit(training_folder, tmp_path, start=start, steps=15, **SMALL)
    checkpoint = Checkpoint.read(tmp_path / "checkpoint.npz")
    assert checkpoint.state.step == 3 and not (tmp_path / "1").exists()
    assert equal_arrays(load_network(tmp_path / "last_good").get_weights(), checkpoint.weights)
    assert all(np.isfinite(weights).all() for weights in checkpoint.weights)


def test_an_ensemble_is_the_softmax_of_the_mean(fitted, large_cells, tmp_path, run):
    result = run("export", fitted, fitted, "-o", "both", "--val", fitted.parent.parent)
    assert result.exit_code == 0 and "validation PQ 0." in result.output
    member, both = (keras_w3.load(path).predict(large_cells[0]) for path in (fitted, "both"))
    assert np.abs(both.probabilities - tf.nn.softmax(member.probabilities)).mean() < 2e-3
    assert keras_w3.evaluate(both.labels, member.labels)["pq"] > 0.8
    with pytest.raises(InputError, match="is an ensemble"):
        load_network("both")


def test_models_of_different_scales_are_not_combined(fitted, shipped, tmp_path):
    with pytest.raises(InputError, match="cells of one size"):
        keras_w3.export([fitted, shipped.path], tmp_path)


@pytest.mark.parametrize("form", ["lists", "stacks", "channels last"])
def test_arrays_train_as_their_files_do(form, training_folder, tmp_path, exported):
    images, labels = (
        [tifffile.imread(path) for path in sorted((training_folder / part).iterdir())]
        for part in ("images", "masks")
    )
    data = {
        "lists": (images, labels),
        "stacks": (np.stack(images), np.stack(labels)),
        "channels last": ([np.dstack([0 * image, image]) for image in images], labels),
    }[form]
    options = {"steps": 2, "start": "scratch", **SMALL}
    keras_w3.fit(training_folder, tmp_path / "files", **options)
    keras_w3.fit(data, tmp_path / "arrays", channel=2 if "channels" in form else None, **options)
    assert equal_arrays(*(each.weights for each in exported))
