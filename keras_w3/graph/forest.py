"""Forests held as an array of parents, in which a root is its own parent."""

import tensorflow as tf


def find_roots(parent: tf.Tensor) -> tf.Tensor:
    """Return each node's root. Every pass halves the paths, so passes are logarithmic in depth."""
    _, root = tf.while_loop(
        lambda before, after: tf.reduce_any(before != after),
        lambda _, after: (after, tf.gather(after, after)),
        (parent, tf.gather(parent, parent)),
        shape_invariants=(tf.TensorShape([None]),) * 2,
    )
    return root


def number_kept(keep: tf.Tensor) -> tf.Tensor:
    """Number the true entries of a vector from 1, and give the others 0."""
    ones = tf.cast(keep, tf.int32)
    return tf.cumsum(ones) * ones


def select(keep: tf.Tensor, *vectors: tf.Tensor) -> list[tf.Tensor]:
    """Return the entries of each vector where `keep` is true."""
    positions = tf.reshape(tf.where(keep), [-1])
    return [tf.gather(vector, positions) for vector in vectors]


def spread(values: tf.Tensor, places: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Return a vector of `size` zeros, with `values` at `places`, which all differ."""
    # Several times as fast as tf.scatter_nd.
    return tf.raw_ops.SparseToDense(
        sparse_indices=places,
        output_shape=[size],
        sparse_values=values,
        default_value=0,
        validate_indices=False,
    )


def flat(array: tf.Tensor) -> tf.Tensor:
    return tf.reshape(array, [-1])
