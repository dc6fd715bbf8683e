"""Upgrading the manifests of release 0.1.0, which kept their details in the run record only."""

from contextlib import suppress
from dataclasses import replace

from keras_w3.batch.results_folder import Manifest, ResultFolder
from keras_w3.errors import InputError
from keras_w3.io.images.stack import open_stack


def add_missing_details(results: ResultFolder) -> None:
    """Fill in missing manifest details from the run record or, failing that, from the labels."""
    if _without_details(results):
        with results.lock():
            _complete(results, _without_details(results))


def _without_details(results: ResultFolder) -> dict[str, Manifest]:
    manifests = {name: results.manifest(name) for name in results.names()}
    return {name: each for name, each in manifests.items() if each and not each.details}


def _complete(results: ResultFolder, lacking: dict[str, Manifest]) -> None:
    recorded = results.recorded_entries()
    for name, manifest in lacking.items():
        with suppress(InputError), open_stack(results.paths(name, ["masks"])["masks"]) as labels:
            details = {
                "axes": labels.axes,
                "shape": labels.shape,
                "pixel_size_um": labels.calibration.pixel_size,
                **{key: recorded.get(name, {}).get(key) for key in ("channels", "scale")},
                "flags": ["unchecked"],
            }
            results.write_manifest(name, replace(manifest, details=details))
