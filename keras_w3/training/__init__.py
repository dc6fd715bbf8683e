"""The fit: its data, its tf.data pipeline, its start and its run."""
