"""A network's convolutions in 8 bits, run by LiteRT in the middle of a TensorFlow graph."""

import os
import threading
import weakref

import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

from keras_w3.startup import usable_cores, without_native_messages


class EightBitConvolutions:
    """Maps features [1, H, W, C] to logits, as the stored convolutions do in float32."""

    def __init__(self, model: bytes) -> None:
        self._interpreter = Interpreter(model_content=model, num_threads=_threads())
        (self._input,), (self._output,) = (
            [each["index"] for each in details]
            for details in (
                self._interpreter.get_input_details(),
                self._interpreter.get_output_details(),
            )
        )
        self._shape: tuple[int, ...] | None = None
        self._lock = threading.Lock()
        # LiteRT announces its kernels the first time that it plans a run.
        with without_native_messages():
            self._resize((1, 32, 32, self._interpreter.get_input_details()[0]["shape"][-1]))

    def __call__(self, features: tf.Tensor) -> tf.Tensor:
        # A traced graph lingers until garbage is collected, and must not keep LiteRT's memory.
        owner = weakref.proxy(self)
        logits = tf.numpy_function(lambda x: owner._run(x), [features], tf.float32, stateful=False)
        return tf.ensure_shape(logits, [None] * 4)

    def _run(self, features: np.ndarray) -> np.ndarray:
        with self._lock:
            if features.shape != self._shape:
                self._resize(features.shape)
            self._interpreter.set_tensor(self._input, features)
            self._interpreter.invoke()
            return self._interpreter.get_tensor(self._output)

    def _resize(self, shape: tuple[int, ...]) -> None:
        # If memory runs out halfway, the next call must plan again.
        self._shape = None
        self._interpreter.resize_tensor_input(self._input, shape)
        self._interpreter.allocate_tensors()
        self._shape = shape


def _threads() -> int:
    """Return as many as TensorFlow takes for one operation."""
    chosen = tf.config.threading.get_intra_op_parallelism_threads()
    return chosen or int(os.environ.get("TF_NUM_INTRAOP_THREADS", 0)) or usable_cores()
