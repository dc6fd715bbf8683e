"""A network's convolutions as a LiteRT model in 8 bits, by post-training quantisation.

TensorFlow's own converter takes several seconds, and cannot be told which ranges matter.
"""

import keras
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from keras import layers

from keras_w3.exporting.flatbuffer import Grid, ModelWriter, Tensor
from keras_w3.models.outputs import CELL, PROBABILITIES
from keras_w3.network.conversion import fold_batch_norm
from keras_w3.network.features import FEATURE_LIMIT, features_of
from keras_w3.network.unet import SIZE_LAYER, DepthToSpace

# A probability is within 0.0004 of 0 or 1 at this logit.
LOGIT_LIMIT = 8.0
# A tensor's range leaves out this share of its values at each end, for finer steps in the rest.
CLIPPED_SHARE = 3e-5
SAMPLED_VALUES = 60_000


def quantise(network: keras.Model, images: np.ndarray) -> bytes:
    """Return all that follows the input features of `network`, in 8 bits.

    The ranges of its tensors are those that the normalised `images` [N, H, W, C] reach.
    """
    return _Quantiser(fold_batch_norm(network), images).run()


def _observe(
    network: keras.Model, watched: list[layers.Layer], images: np.ndarray
) -> dict[int, np.ndarray]:
    """Return random pixels [N, C] of each layer's output, under the `id` of that tensor."""
    tensors, rng = [layer.output for layer in watched], np.random.default_rng(0)
    probe = keras.Function(network.input, tensors)

    def some_pixels(output: keras.KerasTensor) -> np.ndarray:
        pixels = np.asarray(output).reshape(-1, output.shape[-1])
        return rng.choice(pixels, SAMPLED_VALUES // pixels.shape[1])

    # All layers' outputs are held at once, so few images go through at a time.
    parts = np.array_split(images, max(len(images) // 4, 1))
    seen = zip(*([*map(some_pixels, probe(part))] for part in parts), strict=True)
    return dict(zip(map(id, tensors), map(np.concatenate, seen), strict=True))


class _Quantiser:
    def __init__(self, network: keras.Model, images: np.ndarray) -> None:
        self._network, self._writer = network, ModelWriter()
        self._features = features_of(network)
        self._layers = network.layers[network.layers.index(self._features) + 1 :]
        self._seen = _observe(network, [self._features, *self._layers], images)
        self._last = [layer for layer in self._layers if layer.weights][-1]

    def run(self) -> bytes:
        writer, features = self._writer, self._features.output
        given = writer.images(features.shape[-1])
        rounded = writer.images(given.channels, Grid.spanning(-FEATURE_LIMIT, FEATURE_LIMIT))
        done = {id(features): writer.apply("QUANTIZE", [given.index], rounded)}
        for layer in self._layers:
            inputs = [done[id(each)] for each in keras.tree.flatten(layer.input)]
            done[id(layer.output)] = logits = self._convert(layer, inputs)
        returned = writer.apply("DEQUANTIZE", [logits.index], writer.images(logits.channels))
        return writer.finish(given, returned)

    def _convert(self, layer: layers.Layer, inputs: list[Tensor]) -> Tensor:
        writer, first = self._writer, inputs[0]
        match layer:
            case layers.ReLU():
                # The grid of the convolution before it already ends at 0.
                return first
            case layers.Conv2DTranspose():
                # With a kernel as wide as its stride, each pixel becomes a block of its own.
                kernel, bias = layer.get_weights()
                kernel = kernel.reshape(1, 1, -1, first.channels).swapaxes(2, 3)
                return self._spread(self._convolve(layer, first, kernel, np.tile(bias, 4), 1))
            case layers.Conv2D():
                kernel, bias = layer.get_weights()
                if layer is self._last and layer.name != SIZE_LAYER:
                    outputs = self._network.output.shape[-1]
                    kernel, bias = (_relative_to_cell(each, outputs) for each in (kernel, bias))
                return self._convolve(layer, first, kernel, bias, layer.strides[0])
            case layers.MaxPooling2D():
                window = schema.Pool2DOptionsT(schema.Padding.VALID, 2, 2, 2, 2)
                pooled = writer.images(first.channels, first.grid)
                return writer.apply("MAX_POOL_2D", [first.index], pooled, window)
            case layers.UpSampling2D():
                # LiteRT's fast kernels include these two steps, but no nearest-neighbour resizing.
                return self._spread(self._join([first] * 4))
            case DepthToSpace():
                return self._spread(first)
            case layers.Add():
                total = writer.images(first.channels, self._grid_of(layer))
                indices = [each.index for each in inputs]
                return writer.apply("ADD", indices, total, schema.AddOptionsT())
            case layers.Concatenate():
                grid = self._grid_of(layer)
                return self._join(
                    [
                        writer.apply("QUANTIZE", [each.index], writer.images(each.channels, grid))
                        for each in inputs
                    ]
                )
        raise NotImplementedError(f"{type(layer).__name__} has no 8-bit form.")

    def _convolve(
        self, layer: layers.Layer, given: Tensor, kernel: np.ndarray, bias: np.ndarray, stride: int
    ) -> Tensor:
        assert given.grid
        kernel, writer = np.moveaxis(kernel, -1, 0), self._writer
        # The second bound keeps the bias of a filter that has died within 32 bits.
        largest = np.maximum(np.abs(kernel).max((1, 2, 3)), 1e-5 * np.abs(bias) / given.grid.step)
        steps = np.maximum(largest, 1e-6) / 127
        whole = np.rint(kernel / steps[:, None, None, None])
        # Rounding the kernel shifts the mean output, and the bias takes that back.
        mean_input = self._seen[id(layer.input)].mean(0)
        bias = bias + (kernel - whole * steps[:, None, None, None]).sum((1, 2)) @ mean_input
        bias_steps = steps * given.grid.step
        inputs = [
            given.index,
            writer.constant(whole.astype(np.int8), steps),
            writer.constant(np.rint(bias / bias_steps).astype(np.int32), bias_steps),
        ]
        options = schema.Conv2DOptionsT(schema.Padding.SAME, stride, stride)
        output = writer.images(len(kernel), self._grid_of(layer))
        return writer.apply("CONV_2D", inputs, output, options)

    def _join(self, parts: list[Tensor]) -> Tensor:
        joined = self._writer.images(sum(part.channels for part in parts), parts[0].grid)
        indices, options = [part.index for part in parts], schema.ConcatenationOptionsT(3)
        return self._writer.apply("CONCATENATION", indices, joined, options)

    def _spread(self, blocks: Tensor) -> Tensor:
        spread = self._writer.images(blocks.channels // 4, blocks.grid)
        options = schema.DepthToSpaceOptionsT(2)
        return self._writer.apply("DEPTH_TO_SPACE", [blocks.index], spread, options)

    def _grid_of(self, layer: layers.Layer) -> Grid:
        if layer is self._last:
            return Grid.spanning(-LOGIT_LIMIT, LOGIT_LIMIT)
        rectified = (
            each.output
            for each in self._layers
            if isinstance(each, layers.ReLU) and each.input is layer.output
        )
        seen = self._seen[id(next(rectified, layer.output))]
        return Grid.spanning(*np.quantile(seen, [CLIPPED_SHARE, 1 - CLIPPED_SHARE]).tolist())


def _relative_to_cell(weights: np.ndarray, outputs: int) -> np.ndarray:
    """Subtract the cell's logit from every class's, which the softmax ignores.

    The differences that matter are small, so they can be clipped and stored in fine steps.
    """
    by_output = weights.reshape(*weights.shape[:-1], -1, outputs).copy()
    by_output[..., PROBABILITIES] -= by_output[..., CELL, None].copy()
    return by_output.reshape(weights.shape)
