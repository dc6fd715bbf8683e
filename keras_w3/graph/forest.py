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
