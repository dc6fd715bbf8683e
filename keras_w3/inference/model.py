"""A loaded model, which segments arrays."""

import threading
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from keras_w3.arguments import Channels
from keras_w3.inference.inputs import choose_with_nuclei, open_array, with_z_step
from keras_w3.inference.prediction import Prediction, predict_stack
from keras_w3.inference.stacks import StackSegmenter
from keras_w3.io.images.arrays import Array
from keras_w3.io.images.channels import ReadOptions
from keras_w3.io.layout.suffixes import SAVED_MODEL_FILE
from keras_w3.models.folder import EIGHT_BIT_FILES, damaged, find_version, model_digest
from keras_w3.models.record import ModelRecord
from keras_w3.progress import Progress, ProgressListener
from keras_w3.runtime.litert import EightBitConvolutions
from keras_w3.runtime.session import Signatures
from keras_w3.runtime.vetting import read_vetted, vet_litert
from keras_w3.settings import AUTO, DEFAULT_LINK, DEFAULT_METHOD, SegmentOptions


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
        The SavedModel's signatures, by name. They compute in float32.
    """

    def __init__(self, version: Path) -> None:
        self.path = version.absolute()
        self.record = ModelRecord.read(version)
        self.record.require_intact(version / SAVED_MODEL_FILE)
        self._graph = read_vetted(version / SAVED_MODEL_FILE)
        self.digest = model_digest(version)
        self._in_float32 = self._fastest = Signatures(self._graph, {})
        if self.record.prefers_eight_bits and not tf.config.get_visible_devices("GPU"):
            copy = self.record.read_eight_bit_copy(version)
            for part, model in copy.items():
                vet_litert(version / EIGHT_BIT_FILES[part], model)
            rounded = {part: EightBitConvolutions(model) for part, model in copy.items()}
            self._fastest = Signatures(self._graph, rounded)

    @cached_property
    def signatures(self) -> Mapping[str, Callable[..., dict[str, tf.Tensor]]]:
        try:
            self._saved_model = tf.saved_model.load(str(self.path))
        except Exception as error:  # Protobuf and TensorFlow raise many kinds for a cut-off file.
            raise damaged(self.path) from error
        return self._saved_model.signatures

    def signatures_for(self, options: SegmentOptions) -> Signatures:
        """Return the signatures that compute in the precision that `options` ask for."""
        return self._fastest if options.precision == AUTO else self._in_float32

    @property
    def stack_segmenter(self) -> Callable[..., StackSegmenter]:
        """The step that segments the planes of a stack in turn."""
        return partial(StackSegmenter, self)

    @cached_property
    def for_nuclei(self) -> Model:
        """The model that finds nuclei to seed this one's cells, since a fitted one knows none."""
        return self if self.record.is_general else Model(find_version(None))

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
        sensitivity: float = 0.0,
        nuclei: str | int | None = None,
        expand: float | None = None,
        link: str = DEFAULT_LINK,
        z_step: float | None = None,
        min_area: float | None = None,
        max_area: float | None = None,
        drop_edge: bool = False,
        precision: str = AUTO,
        on_progress: ProgressListener | None = None,
        cancel: threading.Event | None = None,
    ) -> np.ndarray:
        """Find the cells in an image, a stack or a movie.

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
        sensitivity : float
            From -3 to 3. Above 0 adds fainter cells, and below 0 drops the least certain ones.
        nuclei : str or int, optional
            A channel of nuclei. Each nucleus then seeds one cell in `channel`.
        expand : float, optional
            Grow each nucleus by this many pixels, where there is no cell stain.
        link : {"z,t", "z", "t", "none"}
            The axes along which a cell keeps its id. With "none", each plane is on its own.
        z_step : float, optional
            The distance between planes in µm, which helps to link them if `pixel_size` is given.
        min_area, max_area : float, optional
            Drop smaller and larger cells, in pixels. A 3D object counts by its largest section.
        drop_edge : bool
            Drop the cells that meet the image's edge.
        precision : {"auto", "float32"}
            On a CPU, "auto" runs the network in 8 bits if the model has an accurate copy in them.
            "float32" is slower, and gives the very labels that TF Serving gives.
        on_progress : callable, optional
            Is called with the share done and the seconds left, after each plane or tile.
        cancel : threading.Event, optional
            Set it from any thread, and the call raises `Cancelled`.

        Returns
        -------
        numpy.ndarray
            int32 labels, with the image's axes but for its channels. 0 is background, and cells
            are numbered from 1. A linked cell has the same id in all its planes.

        Examples
        --------
        >>> movie = np.stack([[0 * image, image]] * 3)
        >>> keras_w3.load().segment(movie, axes="TCYX", channel=2).shape
        (3, 256, 256)
        """
        options = SegmentOptions.among(locals())
        return self._predict(
            image, options, axes, channel, pixel_size, Progress(on_progress, cancel), in_full=False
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
        on_progress: ProgressListener | None = None,
        cancel: threading.Event | None = None,
        **others: Any,
    ) -> Prediction:
        """Find the cells, with their nuclei, tracks and confidence, and the class probabilities.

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
        options = SegmentOptions(method, diameter, flips, **others)
        return self._predict(
            image, options, axes, channel, pixel_size, Progress(on_progress, cancel), in_full=True
        )

    def _predict(
        self,
        image: Array,
        options: SegmentOptions,
        axes: str | None,
        channel: Channels | None,
        pixel_size: float | None,
        progress: Progress,
        in_full: bool,
    ) -> Prediction:
        read_options = ReadOptions.given(channel, axes)
        stack, read_options = open_array(self.record, image, read_options, pixel_size)
        chosen = choose_with_nuclei(self.record, stack, read_options, options)
        stack = with_z_step(stack, options.z_step)
        return predict_stack(self, stack, chosen, options, progress, in_full)
