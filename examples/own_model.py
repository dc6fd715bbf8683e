"""Train a Keras model of your own with the Triplex weight map."""

from pathlib import Path

import keras
import tifffile

import keras_w3

data = Path(__file__).parent / "nuclei"
images = [keras_w3.normalise(tifffile.imread(path)) for path in sorted(data.glob("images/*.tif"))]
labels = [tifffile.imread(path) for path in sorted(data.glob("masks/*.tif"))]
dataset = keras_w3.make_dataset(images, labels, keras_w3.Settings(crop_size=64))

inputs = {
    "image": keras.Input((None, None, 1), name="image"),
    "classes": keras.Input((None, None), dtype="int32", name="classes"),
    "weights": keras.Input((None, None), name="weights"),
}
features = keras.layers.Conv2D(16, 7, padding="same", activation="relu")(inputs["image"])
logits = keras.layers.Conv2D(3, 3, padding="same")(features)
outputs = keras_w3.WeightedCrossEntropy()(logits, inputs["classes"], inputs["weights"])

model = keras.Model(inputs, outputs)
model.compile("adam")
batches = dataset.map(lambda batch: {name: batch[name] for name in inputs})
model.fit(batches, steps_per_epoch=20, shuffle=False, verbose=2)
