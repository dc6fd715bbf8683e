"""The SavedModel inside a package, in the form that bioimage.io's consumers expect."""

import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf

from keras_w3.io.layout.suffixes import SAVED_MODEL_FILE
from keras_w3.models.folder import damaged
from keras_w3.models.record import ModelRecord
from keras_w3.runtime.vetting import read_vetted

# The Java consumers look the description's tensors up in the signature by these names.
INPUT, OUTPUT = "image", "labels"
# QuPath knows a SavedModel by this ending of its folder's name.
WEIGHTS_FILE = "tf_savedmodel.zip"


def write_weights(
    version: Path, record: ModelRecord, folder: Path
) -> Callable[[np.ndarray], np.ndarray]:
    """Zip the default signature of `version` into `folder`, and return it for one image [H, W, C].

    It is the stored graph, so an ensemble needs no members and the labels are those of `segment`.
    """
    record.require_intact(version / SAVED_MODEL_FILE)
    read_vetted(version / SAVED_MODEL_FILE)
    try:
        stored = tf.saved_model.load(str(version))
    except Exception as error:  # Protobuf and TensorFlow raise many kinds for a cut-off file.
        raise damaged(version) from error
    segment = stored.signatures["serving_default"]

    def serve(image: tf.Tensor) -> dict[str, tf.Tensor]:
        # QuPath needs the output to have the input's axes, and JDLL takes it to be float32.
        return {OUTPUT: tf.cast(segment(image=image)["labels"][..., None], tf.float32)}

    module, unzipped = tf.Module(), folder / Path(WEIGHTS_FILE).stem
    # bioimageio.core calls `serve`, and the Java consumers the default signature.
    spec = tf.TensorSpec([None, None, None, None], name=INPUT)
    module.serve = tf.function(serve, input_signature=[spec], autograph=False)
    tf.saved_model.save(module, str(unzipped), signatures=module.serve)
    # JDLL needs saved_model.pb at the top of the archive.
    shutil.make_archive(str(unzipped), "zip", unzipped)
    shutil.rmtree(unzipped)
    return lambda image: segment(image=tf.constant(image[None], tf.float32))["labels"].numpy()[0]
