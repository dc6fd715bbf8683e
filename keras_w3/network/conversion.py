"""Copies of a network: in another number format, or with its batch norms folded for export."""

import keras
import numpy as np
from keras import layers


def with_precision(network: keras.Model, precision: str) -> keras.Model:
    """Return a copy that computes in the Keras dtype policy `precision`."""
    copy = keras.models.clone_model(
        network, clone_function=lambda layer: layer_like(layer, dtype=precision)
    )
    copy.set_weights(network.get_weights())
    return copy


def fold_batch_norm(network: keras.Model) -> keras.Model:
    """Return a float32 copy in which each convolution also does the batch norm that follows it."""
    norm_after = norms_by_input(network)

    def convert(layer: layers.Layer) -> layers.Layer:
        if isinstance(layer, layers.BatchNormalization):
            return layers.Identity(name=layer.name, dtype="float32")
        if id(layer.output) in norm_after:
            return layer_like(layer, dtype="float32", use_bias=True)
        return layer_like(layer, dtype="float32")

    def call(layer: layers.Layer, *inputs: keras.KerasTensor, **_: object) -> keras.KerasTensor:
        return inputs[0] if isinstance(layer, layers.Identity) else layer(*inputs)

    folded = keras.models.clone_model(network, clone_function=convert, call_function=call)
    for layer in filter(lambda layer: layer.weights, folded.layers):
        source = network.get_layer(layer.name)
        weights = source.get_weights()
        if norm := norm_after.get(id(source.output)):
            gamma, beta, mean, variance = norm.get_weights()
            gain = gamma / np.sqrt(variance + norm.epsilon)
            weights = [weights[0] * gain, beta - mean * gain]
        layer.set_weights(weights)
    return folded


def norms_by_input(network: keras.Model) -> dict[int, layers.BatchNormalization]:
    """Return each batch norm, under the `id` of the tensor that it takes."""
    norms = (layer for layer in network.layers if isinstance(layer, layers.BatchNormalization))
    return {id(norm.input): norm for norm in norms}


def layer_like(layer: layers.Layer, **changes: object) -> layers.Layer:
    return type(layer).from_config({**layer.get_config(), **changes})
