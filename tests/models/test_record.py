import json

import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_w3 import Settings
from keras_w3.graph.frozen import freeze
from keras_w3.models import outputs
from keras_w3.models.record import ModelRecord
from keras_w3.network.loss import attach_losses
from keras_w3.network.unet import build_unet


def test_an_unknown_key_is_passed_over(shipped, tmp_path):
    stored = json.loads((shipped.path / "model.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(stored | {"note": "for plate 7"}))
    assert ModelRecord.read(tmp_path) == shipped.record


def test_further_outputs_change_neither_the_maps_nor_the_loss(rng):
    with pytest.raises(ValueError, match="are described"):
        freeze(build_unet(outputs=(*outputs.OUTPUTS, "further"), widths=(8,) * 4))
    network = build_unet(outputs=outputs.OUTPUTS, widths=(8,) * 4)
    without = keras.Model(network.input, network.output[..., : len(outputs.MAPS)])
    image = rng.random((1, 16, 16, 1), np.float32)
    assert np.allclose(freeze(network)(tf.constant(image)), without(image), atol=1e-5)
    planes = dict.fromkeys(("weights", "depth", "unchecked"), image[..., 0])
    batch = planes | {"image": image, "classes": rng.integers(3, size=(1, 16, 16))}
    trainers = [attach_losses(each, Settings()) for each in (network, without)]
    for trainer in trainers:
        trainer(batch)
    assert len(trainers[0].losses) == 2 and np.allclose(*(each.losses for each in trainers))
