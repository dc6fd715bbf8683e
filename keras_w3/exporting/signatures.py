"""The SavedModel's signatures. docs/serving.md lists them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import keras
import tensorflow as tf

from keras_w3.exporting.warm_up import write_warm_up
from keras_w3.graph import png
from keras_w3.graph.convolutions import Network
from keras_w3.graph.maps import merge_stains, predict_maps, to_inputs
from keras_w3.graph.normalisation import (
    AS_IT_IS,
    apply_statistics,
    measure_baseline,
    measure_statistics,
    shared_contrast,
    statistics_of_blocks,
    summarise_blocks,
)
from keras_w3.graph.rules import decode, paper_watershed_rule, seeded_rule, threshold_rule
from keras_w3.graph.sensitivity import decode_sensitively
from keras_w3.graph.sizing import estimate_diameter, middle_of, scale_for_diameter
from keras_w3.models.outputs import BACKGROUND, CLASSES, MAPS, PROBABILITIES
from keras_w3.models.record import ModelRecord
from keras_w3.settings import DEFAULT_METHOD, METHODS

# These shapes are for one image. Signatures add a leading batch axis, as TF Serving requires.
_SPECS = {
    "image": tf.TensorSpec([None, None, None]),
    "image_bytes": tf.TensorSpec([], tf.string),
    "baseline": tf.TensorSpec([None, 3]),
    "blocks": tf.TensorSpec([None, 4, None, None]),
    "statistics": tf.TensorSpec([None, 3]),
    "size": tf.TensorSpec([2]),
    "origin": tf.TensorSpec([2]),
    "maps": tf.TensorSpec([None, None, len(MAPS)]),
    "probabilities": tf.TensorSpec([None, None, len(CLASSES)]),
    "labels": tf.TensorSpec([None, None], tf.int32),
    "nuclei": tf.TensorSpec([None, None], tf.int32),
    "nuclei_image": tf.TensorSpec([None, None, None]),
    "labels_bytes": tf.TensorSpec([], tf.string),
    **dict.fromkeys(
        ("scale", "sensitivity", "tau0", "tau1", "gamma1", "gamma2"), tf.TensorSpec([])
    ),
}

type Stage = Callable[..., tf.Tensor]


def write_saved_model(
    folder: Path, network: Network, record: ModelRecord, size_network: Network | None = None
) -> None:
    """Export a frozen `network` with its pre- and post-processing.

    With a `size_network`, the signatures that take no `scale` estimate one for each image.
    """
    inputs_of = partial(to_inputs, channels=record.channels, colour=record.colour)

    def statistics_of(image: tf.Tensor) -> tf.Tensor:
        return measure_statistics(inputs_of(image))

    def normalised(image: tf.Tensor, statistics: tf.Tensor) -> tf.Tensor:
        statistics = shared_contrast(statistics) if record.colour else statistics
        return apply_statistics(inputs_of(image), statistics)

    def estimate_size(image: tf.Tensor, statistics: tf.Tensor) -> tf.Tensor:
        assert size_network
        diameter = estimate_diameter(size_network, normalised(middle_of(image), statistics))
        return tf.stack([diameter, scale_for_diameter(diameter)])

    def maps_given(
        image: tf.Tensor, statistics: tf.Tensor, scale: tf.Tensor, origin: tf.Tensor
    ) -> tf.Tensor:
        return tf.cond(
            tf.reduce_any(statistics[:, 1] > 0),
            lambda: predict_maps(network, normalised(image, statistics), scale, origin),
            lambda: tf.one_hot(tf.fill(tf.shape(image)[:2], BACKGROUND), len(MAPS)),
        )

    def decoder(method: str) -> Stage:
        thresholds = record.thresholds[method]
        return _trace(lambda maps, s: decode(method, maps, thresholds, s), "maps", "scale")

    # Each stage is traced once, so that all signatures share one copy of the network and rules.
    tile_maps_of = _trace(maps_given, "image", "statistics", "scale", "origin")
    size_of = _trace(estimate_size, "image", "statistics")
    decoders = {method: decoder(method) for method in METHODS}

    def maps_of(image: tf.Tensor, statistics: tf.Tensor, scale: tf.Tensor) -> tf.Tensor:
        return tile_maps_of(image, statistics, scale, tf.zeros(2))

    def blocks_of(image: tf.Tensor, baseline: tf.Tensor) -> tf.Tensor:
        return summarise_blocks(inputs_of(image), baseline)

    def scale_of(image: tf.Tensor, statistics: tf.Tensor) -> tf.Tensor:
        return size_of(image, statistics)[1] if size_network else tf.constant(record.scale)

    def maps_and_scale_of(image: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        statistics = statistics_of(image)
        scale = scale_of(image, statistics)
        return maps_of(image, statistics, scale), scale

    def labels_of(image: tf.Tensor, method: str = DEFAULT_METHOD) -> tf.Tensor:
        return decoders[method](*maps_and_scale_of(image))

    def scaled_labels_of(image: tf.Tensor, scale: tf.Tensor) -> tf.Tensor:
        return decoders[DEFAULT_METHOD](maps_of(image, statistics_of(image), scale), scale)

    def probabilities_of(image: tf.Tensor) -> tf.Tensor:
        return maps_and_scale_of(image)[0][..., PROBABILITIES]

    def png_labels_of(data: tf.Tensor) -> tf.Tensor:
        return png.encode_labels(labels_of(png.decode_image(data)))

    def sensitive_labels_of(image: tf.Tensor, sensitivity: tf.Tensor) -> tf.Tensor:
        (maps, scale), rule = maps_and_scale_of(image), decoders[DEFAULT_METHOD]
        return decode_sensitively(lambda each: rule(each, scale), maps, sensitivity)

    def decode_seeded(maps: tf.Tensor, nuclei: tf.Tensor) -> tf.Tensor:
        return seeded_rule(maps, nuclei, record.thresholds["watershed"]["foreground"])

    def seeded_labels_of(image: tf.Tensor, nuclei: tf.Tensor) -> tf.Tensor:
        return decode_seeded(maps_and_scale_of(image)[0], nuclei)

    def merged_labels_of(image: tf.Tensor, nuclei_image: tf.Tensor, nuclei: tf.Tensor) -> tf.Tensor:
        stains = [to_inputs(each, channels=1) for each in (image, nuclei_image)]
        merge = merge_stains(*(apply_statistics(each, measure_statistics(each)) for each in stains))
        scale = scale_of(image, statistics_of(image))
        return decode_seeded(maps_of(merge, tf.constant(AS_IT_IS), scale), nuclei)

    archive = keras.export.ExportArchive()
    add = partial(_add_signature, archive)
    add("serving_default", labels_of, ["image"], "labels")
    for method in METHODS:
        add(method, partial(labels_of, method=method), ["image"], "labels")
        add(f"decode_{method}", decoders[method], ["maps", "scale"], "labels")
    add("probabilities", probabilities_of, ["image"], "probabilities")
    add("postprocess_watershed", paper_watershed_rule, ["probabilities", "tau0", "tau1"], "labels")
    add("postprocess_threshold", threshold_rule, ["probabilities", "gamma1", "gamma2"], "labels")
    add("png", png_labels_of, ["image_bytes"], "labels_bytes")
    add("statistics", statistics_of, ["image"], "statistics")
    add("maps", maps_of, ["image", "statistics", "scale"], "maps")
    add("scaled", scaled_labels_of, ["image", "scale"], "labels")
    add("baseline", lambda image: measure_baseline(inputs_of(image)), ["image"], "baseline")
    add("tile_blocks", blocks_of, ["image", "baseline"], "blocks")
    add("block_statistics", statistics_of_blocks, ["blocks", "baseline"], "statistics")
    add("tile_maps", tile_maps_of, ["image", "statistics", "scale", "origin"], "maps")
    add("sensitive", sensitive_labels_of, ["image", "sensitivity"], "labels")
    add("decode_seeded", decode_seeded, ["maps", "nuclei"], "labels")
    add("seeded", seeded_labels_of, ["image", "nuclei"], "labels")
    if record.is_general:
        add("seeded_merge", merged_labels_of, ["image", "nuclei_image", "nuclei"], "labels")
    if size_network:
        add("size", size_of, ["image", "statistics"], "size")
    archive.write_out(str(folder), verbose=False)
    write_warm_up(folder, record.channels)


def _trace(stage: Stage, *inputs: str) -> Stage:
    return tf.function(stage, input_signature=[_SPECS[name] for name in inputs], autograph=False)


def _add_signature(
    archive: keras.export.ExportArchive, name: str, stage: Stage, inputs: list[str], output: str
) -> None:
    def over_batch(*batches: tf.Tensor) -> dict[str, tf.Tensor]:
        def for_one_image(index: tf.Tensor) -> tf.Tensor:
            # The batch is indexed, since map_fn would copy each input to take it apart.
            result = stage(*(batch[index] for batch in batches))
            return tf.ensure_shape(result, _SPECS[output].shape)

        # Images run one at a time, so that results and peak memory do not depend on the batch.
        results = tf.map_fn(
            for_one_image,
            tf.range(tf.shape(batches[0])[0]),
            fn_output_signature=_SPECS[output],
            parallel_iterations=1,
        )
        return {output: results}

    specs = [tf.TensorSpec([None, *_SPECS[n].shape], _SPECS[n].dtype, name=n) for n in inputs]
    archive.add_endpoint(name, over_batch, specs)
