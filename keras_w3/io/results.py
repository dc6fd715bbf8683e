"""The files that `segment` writes."""

import os
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image

from keras_w3.errors import UsageError
from keras_w3.io.atomic import replacing
from keras_w3.io.listing import stem_of
from keras_w3.io.overlay import draw_overlay

_ENDINGS = {"masks": "masks.tif", "overlay": "overlay.png", "probabilities": "probabilities.tif"}


class ResultFolder:
    """Each label file records its source and a checksum, so that a rerun replaces only its own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, source: Path, kind: str) -> Path:
        return self.folder / f"{stem_of(source)}_w3_{_ENDINGS[kind]}"

    def check(self, sources: Sequence[Path], truths: Sequence[Path], overwrite: bool) -> None:
        """Refuse, before any work, if writing the results of `sources` would lose something."""
        if self.folder.exists() and not self.folder.is_dir():
            raise UsageError(f"{self.folder}: is a file. Give a folder for the results.")
        if self.folder.resolve() in {truth.parent.resolve() for truth in truths} - {
            source.parent.resolve() for source in sources
        }:
            raise UsageError(f"{self.folder}: holds the annotations. Give another folder with -o.")
        protected = {path.resolve() for path in (*sources, *truths)}
        for source in sources:
            for kind in _ENDINGS:
                if (path := self.path(source, kind)).resolve() in protected:
                    raise UsageError(f"{path}: is an input too. Give another folder with -o.")
            path = self.path(source, "masks")
            if path.exists() and not overwrite and _source_if_unedited(path) != self._name(source):
                raise UsageError(
                    f"{path}: was edited, or made from another file than {source}."
                    " Give another folder with -o, or pass --overwrite."
                )

    def write_labels(
        self, source: Path, labels: np.ndarray, pixel_size: float | None = None
    ) -> None:
        """Also removes the image's other results, which would no longer match."""
        for kind in _ENDINGS.keys() - {"masks"}:
            self.path(source, kind).unlink(missing_ok=True)
        calibration: dict[str, Any] = {}
        if pixel_size:
            calibration = {"resolution": (1e4 / pixel_size,) * 2, "resolutionunit": "centimeter"}
        stored = labels.astype(np.uint16 if labels.max() < 2**16 else np.uint32, order="C")
        with replacing(self.path(source, "masks")) as file:
            metadata = {
                "axes": "YX",
                "source": self._name(source),
                "crc32": zlib.crc32(stored.data),
            }
            tifffile.imwrite(file, stored, compression="zlib", metadata=metadata, **calibration)

    def write_overlay(self, source: Path, image: np.ndarray, labels: np.ndarray) -> None:
        with replacing(self.path(source, "overlay")) as file:
            Image.fromarray(draw_overlay(image, labels)).save(file, "PNG", compress_level=1)

    def write_probabilities(self, source: Path, probabilities: np.ndarray) -> None:
        with replacing(self.path(source, "probabilities")) as file:
            metadata = {"axes": "CYX", "Labels": ["background", "cell", "touching"]}
            tifffile.imwrite(file, probabilities.transpose(2, 0, 1), imagej=True, metadata=metadata)

    def _name(self, source: Path) -> str:
        # Relative, so that images and results can move together. Windows drives have no such path.
        source, folder = source.resolve(), self.folder.resolve()
        same_drive = source.drive == folder.drive
        return Path(os.path.relpath(source, folder) if same_drive else source).as_posix()


def _source_if_unedited(path: Path) -> str | None:
    try:
        with tifffile.TiffFile(path) as tiff:
            metadata = (tiff.shaped_metadata or [{}])[0]
            return (
                metadata["source"] if metadata["crc32"] == zlib.crc32(tiff.asarray().data) else None
            )
    except Exception:  # Whatever else the file is, it is not as we wrote it.
        return None
