"""A loaded model, which segments arrays."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf

from keras_w3.arguments import Channels
from keras_w3.graph.vetting import require_harmless
from keras_w3.inference.inputs import choose_input, open_array
from keras_w3.inference.planes import segment_plane
from keras_w3.inference.sizing import Sizing, size_stack
from keras_w3.inference.tiles import Window
from keras_w3.io.images.arrays import Array, in_stored_order
from keras_w3.io.images.channels import ReadOptions
from keras_w3.io.layout.suffixes import SAVED_MODEL_FILE
from keras_w3.models.folder import damaged, model_digest
from keras_w3.models.outputs import CLASSES
from keras_w3.models.record import ModelRecord
from keras_w3.progress import Progress, ProgressListener
from keras_w3.settings import DEFAULT_METHOD, SegmentOptions


@dataclass(frozen=True)
class Prediction:
    """What `Model.predict` returns.

    Attributes
    ----------
    labels : numpy.ndarray
        As `Model.segment` returns them.
    probabilities : numpy.ndarray
        Those of background, cell and touching, along a last axis added to the labels' shape.
    confidence : numpy.ndarray
        From 0 to 1 for each cell, ordered by T, then Z, then label. For a single plane,
        `confidence[i]` is that of the cell labelled i + 1.
    scale : float
        The factor by which the image was resized for the network.
    estimated_diameter : float or None
        The cells' diameter in pixels, if the model estimated it.
    """

    labels: np.ndarray
    probabilities: np.ndarray
    confidence: np.ndarray
    scale: float
    estimated_diameter: float | None


class Model:
    """One version of a model, as `load` returns it.

    Attributes
    ----------
    path : pathlib.Path
        The version's folder.
    record : ModelRecord
        The content of its model.json.
    digest : str
        The SHA-256 by which results know the model.
    signatures : mapping
        The SavedModel's signatures, by name.
    """

    def __init__(self, version: Path) -> None:
        self.path = version.absolute()
        self.record = ModelRecord.read(version)
        self.record.require_intact(version / SAVED_MODEL_FILE)
        require_harmless(version / SAVED_MODEL_FILE)
        try:
            self._saved_model = tf.saved_model.load(str(version))
        except Exception as error:  # Protobuf and TensorFlow raise many kinds for a cut-off file.
            raise damaged(version) from error
        self.signatures = self._saved_model.signatures
        self.digest = model_digest(version)

    @property
    def size_stack(self) -> Callable[..., Sizing]:
        """The step that chooses a stack's scale, for arrays, folder runs and `suggest` alike."""
        return partial(size_stack, self.signatures)

    @property
    def segment_plane(self) -> Callable[..., tuple[np.ndarray, np.ndarray]]:
        """The step that segments one plane at that scale."""
        return partial(segment_plane, self.signatures)

    def __repr__(self) -> str:
        return f"<keras_w3.Model {self.path}>"

    def segment(
        self,
        image: Array,
        method: str = DEFAULT_METHOD,
        diameter: float | str | None = None,
        flips: bool = False,
        *,
        axes: str | None = None,
        channel: Channels | None = None,
        pixel_size: float | None = None,
        tile: int | None = None,
        on_progress: ProgressListener | None = None,
        cancel: threading.Event | None = None,
    ) -> np.ndarray:
        """Find the cells in an image, or in each plane of a stack.

        Parameters
        ----------
        image : NumPy, dask or xarray array
            Raw intensities. A lazy array is computed one plane at a time.
        method : {"watershed", "threshold", "map"}
            How the network's probabilities become cells.
        diameter : float or "auto", optional
            A typical cell's diameter in pixels. By default it follows from the pixel sizes, if both
            are known. Otherwise the shipped model estimates it, once for a whole stack, and a
            fitted model takes it to be as in training.
        flips : bool
            Average the network's output over the image's 8 mirrors and quarter turns.
        axes : str, optional
            A letter for each axis, such as "TCYX": T, Z, C for channels, Y, X, and S for RGB. An
            xarray's dims serve too. Without either, `image` is one plane: [H, W], [H, W, 3 or 4]
            for RGB, or [H, W, C] with the model's channels in the model's order.
        channel : str, int or list of them, optional
            The channels to segment, by number from 1 or by an xarray's names for them.
        pixel_size : float, optional
            In µm. It rescales the image if the model knows its own, and no `diameter` is given.
        tile : int, optional
            The side of the tiles into which a large plane is cut. Smaller ones take less memory.
        on_progress : callable, optional
            Is called with the share done and the seconds left, after each plane or tile.
        cancel : threading.Event, optional
            Set it from any thread, and the call raises `Cancelled`.

        Returns
        -------
        numpy.ndarray
            int32 labels, with the image's axes but for its channels. 0 is background, and the
            cells of each plane are numbered from 1.

        Examples
        --------
        >>> movie = np.stack([[0 * image, image]] * 3)
        >>> keras_w3.load().segment(movie, axes="TCYX", channel=2).shape
        (3, 256, 256)
        """
        options = SegmentOptions(method, diameter, flips, tile)
        read_options, progress = ReadOptions.given(channel, axes), Progress(on_progress, cancel)
        return self._predict(
            image, options, read_options, pixel_size, progress, in_full=False
        ).labels

    def predict(
        self,
        image: Array,
        method: str = DEFAULT_METHOD,
        diameter: float | str | None = None,
        flips: bool = False,
        *,
        axes: str | None = None,
        channel: Channels | None = None,
        pixel_size: float | None = None,
        tile: int | None = None,
        on_progress: ProgressListener | None = None,
        cancel: threading.Event | None = None,
    ) -> Prediction:
        """Find the cells, with the class probabilities and each cell's confidence.

        The parameters are those of `segment`.

        Returns
        -------
        Prediction

        Examples
        --------
        >>> found = keras_w3.load().predict(image)
        >>> found.probabilities.shape, len(found.confidence) == int(found.labels.max())
        ((256, 256, 3), True)
        """
        options = SegmentOptions(method, diameter, flips, tile)
        read_options, progress = ReadOptions.given(channel, axes), Progress(on_progress, cancel)
        return self._predict(image, options, read_options, pixel_size, progress, in_full=True)

    def _predict(
        self,
        image: Array,
        options: SegmentOptions,
        read_options: ReadOptions,
        pixel_size: float | None,
        progress: Progress,
        in_full: bool,
    ) -> Prediction:
        """Segment each plane. Unless `in_full`, probabilities are empty and the confidence is 0."""
        stack, read_options = open_array(self.record, image, read_options, pixel_size)
        chosen = choose_input(self.record, stack, read_options, options.diameter)
        shape = (stack.planes, *stack.plane_shape)
        labels = np.empty(shape, np.int32)
        probabilities = np.empty((*shape, len(CLASSES) if in_full else 0), np.float32)
        pixels_done, confidences = 0, []

        def take_tile(plane: int, window: Window, found: np.ndarray) -> None:
            nonlocal pixels_done
            if in_full:
                probabilities[plane][window] = found
            pixels_done += math.prod(found.shape[:2])
            progress.report(pixels_done / labels.size)

        progress.check()
        pixels = stack.read(0, chosen.channels)
        sizing = self.size_stack(stack, chosen, pixels)
        for plane in range(stack.planes):
            pixels = stack.read(plane, chosen.channels) if plane else pixels
            labels[plane], confidence = self.segment_plane(
                pixels, options, sizing.scale, in_full, partial(take_tile, plane)
            )
            confidences.append(confidence)
        labels, probabilities = (in_stored_order(each, stack) for each in (labels, probabilities))
        return Prediction(labels, probabilities, np.concatenate(confidences), **vars(sizing))
