"""Segment a 2D TIFF on TF Serving over gRPC.

python grpc_client.py IMAGE.tif LABELS.tif
"""

import sys

import grpc
import numpy as np
import tensorflow as tf
import tifffile
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

ADDRESS = "127.0.0.1:8500"
# The labels of a 1024² image are already past the default of 4 MiB.
OPTIONS = [("grpc.max_receive_message_length", -1)]


def build_request(image: np.ndarray) -> PredictRequest:
    """`image` is raw intensities, [H, W] or [H, W, C]."""
    request = PredictRequest(model_spec={"name": "cells", "signature_name": "serving_default"})
    batch = np.atleast_3d(image)[None].astype(np.float32)
    request.inputs["image"].CopyFrom(tf.make_tensor_proto(batch))
    return request


if __name__ == "__main__":
    image, labels = sys.argv[1:]
    with grpc.insecure_channel(ADDRESS, OPTIONS) as channel:
        reply = PredictionServiceStub(channel).Predict(build_request(tifffile.imread(image)), 300)
    tifffile.imwrite(labels, tf.make_ndarray(reply.outputs["labels"])[0])
