"""The convolutions as a named function of the graph, which the 8-bit copy can stand in for."""

from collections.abc import Callable

import tensorflow as tf

# A network maps normalised images or their features [N, H, W, C] to logits [N, H, W, outputs].
type Network = Callable[[tf.Tensor], tf.Tensor]


def function_name(part: str) -> str:
    """Return the function's name for a part of the network. Stored models rely on it."""
    return f"convolutions_for_{part}"


def as_named_function(part: str, convolutions: Network) -> Network:
    def call(features: tf.Tensor) -> tf.Tensor:
        return convolutions(features)

    call.__name__ = function_name(part)
    return tf.function(call, input_signature=[tf.TensorSpec([None] * 4)], autograph=False)
