"""Segmenting the planes of one stack in turn, for arrays and folder runs alike."""

from dataclasses import InitVar, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from keras_w3.graph.normalisation import AS_IT_IS
from keras_w3.inference.inputs import ModelInput
from keras_w3.inference.kept_maps import KeptMaps, MapSource, computed_anew
from keras_w3.inference.nuclei import expand_nuclei, grow_cells, merged
from keras_w3.inference.planes import PlaneNetwork, TileListener, plane_statistics, segment_plane
from keras_w3.inference.sizing import Sizing, estimate_sizing, sampled_planes
from keras_w3.io.images.stack import Stack
from keras_w3.labels.plane_cells import PlaneCells
from keras_w3.labels.stack_contrast import share_contrast
from keras_w3.progress import Progress
from keras_w3.settings import SegmentOptions

if TYPE_CHECKING:
    from keras_w3.inference.model import Model


class StackSegmenter:
    """Finds each plane's cells, at one scale for the stack and one contrast for each volume.

    Planes hold the channels `chosen.all_channels`. `progress` serves only to cancel. With `kept`
    maps, a plane can be segmented again without running the network.
    """

    def __init__(
        self,
        model: Model,
        stack: Stack,
        chosen: ModelInput,
        options: SegmentOptions,
        first_plane: np.ndarray,
        progress: Progress,
        kept: KeptMaps | None = None,
    ) -> None:
        self._options, count = options, len(chosen.channels)
        stain = partial(_Stain, stack=stack, options=options, progress=progress, kept=kept)
        self._cells = stain(model, chosen, first_plane[..., :count])
        self._nuclei = None
        if chosen.nuclei is not None:
            nuclear = ModelInput((chosen.nuclei,), None)
            self._nuclei = stain(model.for_nuclei, nuclear, first_plane[..., count:])
        self.sizing = self._cells.sizing

    def set_sensitivity(self, sensitivity: float) -> None:
        for stain in filter(None, (self._cells, self._nuclei)):
            stain.options = replace(stain.options, sensitivity=sensitivity)

    def segment(
        self, plane: int, pixels: np.ndarray, rated: bool, on_tile: TileListener
    ) -> PlaneCells:
        if self._nuclei:
            nuclei, confidence = self._nuclei.segment(plane, pixels[..., -1:], rated, None)
            labels = self._grow(plane, pixels, nuclei, on_tile)
        else:
            nuclei, confidence = self._cells.segment(plane, pixels, rated, on_tile)
            if not self._options.has_nuclei:
                return PlaneCells(nuclei, confidence)
            labels = nuclei.copy()
        if self._options.expand:
            expand_nuclei(labels, nuclei, self._options.expand)
        return PlaneCells(labels, confidence, nuclei > 0)

    def _grow(
        self, plane: int, pixels: np.ndarray, nuclei: np.ndarray, on_tile: TileListener
    ) -> np.ndarray:
        assert self._nuclei
        model, statistics = self._cells.model, self._cells.statistics(plane, pixels[..., :-1])
        network = partial(
            PlaneNetwork,
            self._cells.signatures,
            pixels.shape,
            options=self._options,
            scale=self.sizing.scale,
            on_tile=on_tile,
            source=self._cells.source(plane),
        )
        foreground = model.record.thresholds["watershed"]["foreground"]
        if model.record.is_general:
            # The shipped network finds the borders better if it sees the nuclei too.
            both = np.concatenate([statistics, self._nuclei.statistics(plane, pixels[..., -1:])])
            return grow_cells(
                network(AS_IT_IS), lambda at: merged(pixels[at], both), nuclei, foreground
            )
        return grow_cells(network(statistics), lambda at: pixels[at][..., :-1], nuclei, foreground)


@dataclass
class _Stain:
    """The channels that go through one model, with their scale and their latest statistics."""

    model: Model
    chosen: ModelInput
    first_plane: InitVar[np.ndarray]
    stack: Stack
    options: SegmentOptions
    progress: Progress
    kept: KeptMaps | None

    def __post_init__(self, first_plane: np.ndarray) -> None:
        self.signatures = self.model.signatures_for(self.options)
        self._statistics: dict[int, np.ndarray] = {}
        self._measured_for_sizing: dict[int, np.ndarray] = {}

        def with_statistics(plane: int) -> tuple[np.ndarray, np.ndarray]:
            pixels = self.stack.read(plane, self.chosen.channels) if plane else first_plane
            self._measured_for_sizing[plane] = self._measure(plane, pixels)
            return pixels, self._measured_for_sizing[plane]

        if self.chosen.scale is None:
            planes = map(with_statistics, sampled_planes(self.stack))
            self.sizing = estimate_sizing(self.signatures, planes)
        else:
            self.sizing = Sizing(self.chosen.scale)

    def segment(
        self, plane: int, pixels: np.ndarray, rated: bool, on_tile: TileListener | None
    ) -> tuple[np.ndarray, np.ndarray]:
        statistics, scale = self.statistics(plane, pixels), self.sizing.scale
        on_tile = on_tile or (lambda *_: self.progress.check())
        return segment_plane(
            self.signatures,
            pixels,
            self.options,
            scale,
            rated,
            on_tile,
            statistics,
            self.source(plane),
        )

    def source(self, plane: int) -> MapSource:
        return self.kept.source(plane, self.chosen.channels) if self.kept else computed_anew

    def statistics(self, plane: int, pixels: np.ndarray) -> np.ndarray:
        if plane not in self._statistics:
            if "z" not in self.options.linked_axes(self.stack.axes):
                self._statistics = {plane: self._measure(plane, pixels)}
            else:
                first = plane - self.stack.position(plane)["Z"]
                volume, own = range(first, first + self.stack.shape[-3]), []
                for each in volume:
                    self.progress.check()
                    own.append(self._measure(each, self.stack.read(each, self.chosen.channels)))
                self._statistics = dict(zip(volume, share_contrast(np.stack(own)), strict=True))
        return self._statistics[plane]

    def _measure(self, plane: int, pixels: np.ndarray) -> np.ndarray:
        if plane in self._measured_for_sizing:
            return self._measured_for_sizing[plane]
        return plane_statistics(self.signatures, pixels, self.options)
