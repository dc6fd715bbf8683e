"""Each 3×3 convolution as a 3×1 into few channels and a 1×3 out of them (Jaderberg et al. 2014).

Leaving out channels instead saves as much time, and loses far more accuracy.
"""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from keras_w3.network.conversion import fold_batch_norm, layer_like, norms_by_input

# oneDNN computes output channels in blocks of this many.
CHANNEL_BLOCK = 16
FITTED_PIXELS = 50_000
RIDGE = 1e-4


def factor(network: keras.Model, images: np.ndarray) -> keras.Model:
    """Return a copy without batch norm, fitted layer by layer to `network` on `images`."""
    whole = fold_batch_norm(network)
    factored, rng = _split_layers(whole), np.random.default_rng(0)
    for source in _convolutions(whole):
        second = factored.get_layer(source.name)
        if second.kernel_size == source.kernel_size:
            second.set_weights(source.get_weights())
            continue
        first = factored.get_layer(_first_name(source))
        outputs = _value_of(source.output, whole, images).reshape(-1, source.filters)
        chosen = rng.permutation(len(outputs))[:FITTED_PIXELS]
        # From a column of three pixels to what it adds to each of three outputs in a row.
        kernel = source.get_weights()[0].transpose(0, 2, 1, 3).reshape(-1, 3 * source.filters)
        added = _patches(first, factored, images)[chosen] @ kernel
        strongest = np.linalg.eigh(added.T @ added)[1][:, -first.filters :]
        first.set_weights([(kernel @ strongest).reshape(first.kernel.shape)])
        # Fitted to the factored network's own inputs, it also mends the layers before it.
        kernel, bias = _least_squares(_patches(second, factored, images)[chosen], outputs[chosen])
        second.set_weights([kernel.reshape(second.kernel.shape), bias])
    return factored


def with_batch_norm(factored: keras.Model, network: keras.Model, images: np.ndarray) -> keras.Model:
    """Give `factored` the batch norms of `network` again, which `fit` needs. Its outputs stay."""
    trainable = _split_layers(network)
    norm_after = norms_by_input(trainable)
    for layer in _convolutions(trainable):
        source = factored.get_layer(layer.name)
        if not (norm := norm_after.get(id(layer.output))):
            layer.set_weights(source.get_weights())
            continue
        kernel, bias = source.get_weights()
        outputs = _value_of(source.output, factored, images)
        mean, variance = outputs.mean((0, 1, 2), float), outputs.var((0, 1, 2), float)
        # Before a batch norm a kernel's size sets only how fast it learns. That is to stay.
        gain = np.std(network.get_layer(layer.name).kernel) / kernel.std()
        mean_before, variance_before = gain * (mean - bias), gain**2 * variance
        gamma = np.sqrt(variance_before + norm.epsilon) / gain
        layer.set_weights([gain * kernel])
        norm.set_weights([gamma, mean, mean_before, variance_before])
    return trainable


def _split_layers(network: keras.Model) -> keras.Model:
    """With new weights. The second of each pair keeps the name of the convolution."""
    whole = {layer.name: layer for layer in _convolutions(network) if layer.kernel_size == (3, 3)}

    def clone(layer: layers.Layer) -> layers.Layer:
        return layer_like(layer, kernel_size=(1, 3)) if layer.name in whole else layer_like(layer)

    def call(layer: layers.Layer, inputs: keras.KerasTensor, **_: object) -> keras.KerasTensor:
        if layer.name in whole:
            rank = max(layer.filters // 2, CHANNEL_BLOCK)
            name = _first_name(layer)
            inputs = layers.Conv2D(rank, (3, 1), padding="same", use_bias=False, name=name)(inputs)
        return layer(inputs)

    return keras.models.clone_model(network, clone_function=clone, call_function=call)


def _first_name(layer: layers.Layer) -> str:
    return f"{layer.name}_columns"


def _convolutions(network: keras.Model) -> list[layers.Conv2D]:
    return [layer for layer in network.layers if isinstance(layer, layers.Conv2D)]


def _value_of(tensor: keras.KerasTensor, network: keras.Model, images: np.ndarray) -> np.ndarray:
    return np.asarray(keras.Function(network.inputs, [tensor])([images])[0])


def _patches(layer: layers.Conv2D, network: keras.Model, images: np.ndarray) -> np.ndarray:
    """What the kernel of `layer` meets at each pixel, as a row."""
    inputs, ones = _value_of(layer.input, network, images), [1] * 4
    patches = tf.image.extract_patches(inputs, [1, *layer.kernel_size, 1], ones, ones, "SAME")
    return patches.numpy().reshape(-1, patches.shape[-1])


def _least_squares(inputs: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centred = inputs - inputs.mean(0)
    gram = centred.T @ centred
    gram += RIDGE * gram.diagonal().mean() * np.eye(len(gram))
    weights = np.linalg.solve(gram, centred.T @ outputs)
    return weights, outputs.mean(0) - inputs.mean(0) @ weights
