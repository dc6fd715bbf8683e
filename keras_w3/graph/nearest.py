"""The nearest cell by exact Euclidean distance: ζ_I in Eq. 4 of the paper."""

import tensorflow as tf

from keras_w3.graph.pixels import flat, select

# No two pixels are this far apart, and its square still fits an int64.
_FAR = 2**30


@tf.function(
    input_signature=[tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None, None], tf.bool)],
    autograph=False,
)
def assign_to_nearest(labels: tf.Tensor, wanted: tf.Tensor) -> tf.Tensor:
    """Give each `wanted` pixel the label of the nearest labelled pixel, or 0 if there is none.

    Ties go to the nearer column, then to the right, then upwards.
    """
    width = tf.shape(labels, tf.int64)[1]
    nearest_in_column = _ColumnIndex(labels)
    pixels = tf.where(wanted & tf.reduce_any(labels > 0))

    def search_column(
        shift: tf.Tensor, active: tf.Tensor, least: tf.Tensor, found: tf.Tensor
    ) -> list[tf.Tensor]:
        rows, columns = tf.unstack(tf.gather(pixels, active), 2, axis=1)
        # Clipping revisits the edge column at a greater distance, which never wins.
        gap, label = nearest_in_column(rows, tf.clip_by_value(columns + shift, 0, width - 1))
        squared_distance = gap * gap + shift * shift
        improved, label = select(squared_distance < least, active, label)
        found = tf.tensor_scatter_nd_update(found, improved[:, None], label)
        least = tf.minimum(least, squared_distance)
        shift = tf.where(shift > 0, -shift, 1 - shift)
        return [shift, *select(least > shift * shift, active, least), found]

    count = tf.shape(pixels)[0]
    found = tf.while_loop(
        lambda shift, active, least, found: tf.size(active) > 0,
        search_column,
        [
            tf.constant(0, tf.int64),
            tf.range(count),
            tf.fill([count], tf.constant(_FAR**2, tf.int64)),
            tf.zeros([count], tf.int32),
        ],
        shape_invariants=[tf.TensorShape([]), *[tf.TensorShape([None])] * 3],
    )[-1]
    return tf.tensor_scatter_nd_update(labels, pixels, found)


class _ColumnIndex:
    """Finds the nearest labelled pixel within a column, in constant time."""

    def __init__(self, labels: tf.Tensor) -> None:
        self.height = tf.shape(labels, tf.int64)[0]
        by_column = flat(tf.transpose(labels))
        positions = flat(tf.where(by_column > 0))
        self.labelled_so_far = tf.cumsum(tf.cast(by_column > 0, tf.int32))
        # The ends stand for "none before" and "none after", and lie in no column.
        self.positions = tf.pad(positions, [[1, 1]], constant_values=-1)
        self.labels = tf.pad(tf.gather(by_column, positions), [[1, 1]])

    def __call__(self, rows: tf.Tensor, columns: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Return the distance to the nearest labelled pixel in the column, and its label."""
        here = columns * self.height + rows

        def gap_to(entry: tf.Tensor) -> tf.Tensor:
            position = tf.gather(self.positions, entry)
            in_column = position // self.height == columns
            return tf.where(in_column, tf.abs(position - here), tf.constant(_FAR, tf.int64))

        above = tf.gather(self.labelled_so_far, here)
        gap_above, gap_below = gap_to(above), gap_to(above + 1)
        entry = tf.where(gap_above <= gap_below, above, above + 1)
        return tf.minimum(gap_above, gap_below), tf.gather(self.labels, entry)
