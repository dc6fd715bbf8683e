"""Number formats, and one or several devices."""

import os
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_w3
from keras_w3 import Settings, make_dataset, normalise
from keras_w3.models.outputs import CLASSES, MAPS
from keras_w3.network.conversion import with_precision
from keras_w3.network.trainer import compile_trainer
from keras_w3.network.unet import build_unet
from keras_w3.training import device
from keras_w3.training.device import choose_device
from keras_w3.training.run import TrainingRun
from keras_w3.training.start import first_checkpoint


@pytest.mark.parametrize("step", [1, -1])
def test_a_run_moves_between_float16_and_float32(step, tmp_path):
    checkpoint, network = first_checkpoint(Settings(), "scratch")
    for precision in ["mixed_float16", "float32"][::step]:
        chosen = choose_device(precision)
        optimiser = TrainingRun(network, checkpoint, tmp_path, chosen, None).trainer.optimizer
        optimiser.iterations.assign_add(3)
        checkpoint.optimiser = [variable.numpy() for variable in optimiser.variables]
    assert int(optimiser.iterations) == 6


@pytest.mark.parametrize(
    "options",
    [
        {"precision": "mixed_float16"},
        {"precision": "mixed_bfloat16"},
        {"precision": "float32", "loss": "lovasz", "depth": False},
    ],
)
def test_training_steps_are_finite(field, options):
    settings = Settings(crop_size=32, batch_size=2, **options)
    network = with_precision(
        build_unet(outputs=MAPS if settings.depth else CLASSES), settings.precision
    )
    before = network.get_weights()[0]
    trainer = compile_trainer(network, settings)
    dataset = make_dataset([normalise(field[0])], [field[1]], settings)
    losses = trainer.fit(dataset, steps_per_epoch=6, shuffle=False, verbose=0).history["loss"]
    assert network.layers[2].dtype_policy.name == settings.precision
    assert 0 < losses[0] < 100
    assert 0 < np.abs(network.get_weights()[0] - before).max() < 1
    uses_loss_scaling = isinstance(trainer.optimizer, keras.optimizers.LossScaleOptimizer)
    assert uses_loss_scaling == (settings.precision == "mixed_float16")


THREE_DEVICES = """
import sys, tensorflow as tf
cpu, = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 3)
import keras_w3
keras_w3.fit(sys.argv[1], sys.argv[2], steps=3, crop_size=32, precision="mixed_float16")
"""


def test_three_devices_share_a_batch_of_four(training_folder, tmp_path):
    # At the first loss scale, the shipped model's gradients overflow on just one of the devices.
    command = [sys.executable, "-c", THREE_DEVICES, training_folder, tmp_path]
    subprocess.run(command, check=True, env={**os.environ, "CUDA_VISIBLE_DEVICES": "-1"})
    training = keras_w3.load(tmp_path).record.training
    assert (training["device"], training["steps"]) == ("3 CPUs in mixed_float16", 3)
    assert all(0 < row["loss"] < 100 for row in training["history"])


def test_a_number_of_steps_repeats_whatever_the_timings(monkeypatch):
    monkeypatch.setattr(device, "_convolution_seconds", lambda dtype: dtype.size)
    assert device.choose_device("auto").precision == "mixed_bfloat16"
    assert device.choose_device("auto", repeatable=True).precision == "float32"


def test_single_crops_are_repeated_only_where_they_are_slow(monkeypatch):
    batches = tf.data.Dataset.from_tensors({"image": [[7.0]]})
    for seconds, expected in [({1: 1, 2: 2}, [[7]]), ({1: 40, 2: 2}, [[7], [7]])]:
        monkeypatch.setattr(device, "_convolution_seconds", lambda _, crops, s=seconds: s[crops])
        (batch,) = device.avoid_slow_single_crops(batches)
        assert batch["image"].numpy().tolist() == expected
