"""The requests that TF Serving runs before it takes real ones, so that the first is not slow."""

from pathlib import Path

import imagecodecs
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

WARM_UP_FILE = Path("assets.extra", "tf_serving_warmup_requests")
SIDE = 64


def write_warm_up(version: Path, channels: int) -> None:
    """Write a warm-up request for each signature that most clients call."""
    # The image has bright squares, since a blank one would never reach the network.
    stripes = np.arange(SIDE) % 32 >= 16
    image = np.dstack([200 * np.outer(stripes, stripes).astype(np.uint8)] * channels)
    requests = {"serving_default": ("image", image[None].astype(np.float32))}
    if channels in (1, 3):
        requests["png"] = ("image_bytes", np.array([bytes(imagecodecs.png_encode(image))], object))
    (version / WARM_UP_FILE).parent.mkdir(exist_ok=True)
    with tf.io.TFRecordWriter(str(version / WARM_UP_FILE)) as file:
        for signature, (name, value) in requests.items():
            log = PredictionLog()
            log.predict_log.request.model_spec.signature_name = signature
            log.predict_log.request.inputs[name].CopyFrom(tf.make_tensor_proto(value))
            file.write(log.SerializeToString())
