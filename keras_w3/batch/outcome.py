"""What a folder run tells its caller once it has ended."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keras_w3.batch.quality import ADVICE
from keras_w3.io.layout.suffixes import RUN_FILE

logger = logging.getLogger(__name__)

MAX_NAMED = 3


@dataclass(frozen=True)
class RunSummary:
    """What `segment` did. Images are known by the names that their result files begin with.

    Attributes
    ----------
    images : int
        The number of images that were found, or that fell to this shard.
    cells : dict of str to int
        The number of cells in each finished image, including those of an earlier run. A cell that
        is linked through Z or time counts once.
    linked : dict of str to str
        For each image with linked cells, "z" for 3D objects, "t" for tracks, or "zt" for both.
    failures : dict of str to str
        Why each of the other images could not be segmented or scored.
    flags : dict of str to list of str
        The flags of each image whose result is doubtful, such as "unsure".
    replaced : list of str
        The images whose results, from another model, setting or file, were made again.
    passed_over : dict of pathlib.Path to str
        Why each other file in the input folders was not taken for an image.
    scores : dict or None
        What `evaluate` returns, if `truth` was given.
    report : pathlib.Path
        The page that shows all results.
    """

    images: int
    cells: dict[str, int]
    linked: dict[str, str]
    failures: dict[str, str]
    flags: dict[str, list[str]]
    replaced: list[str]
    passed_over: dict[Path, str]
    scores: dict[str, Any] | None
    report: Path

    def __str__(self) -> str:
        total = sum(self.cells.values())
        flagged = f" Images flagged as doubtful: {len(self.flags)}." if self.flags else ""
        done = f"{len(self.cells)} of {self.images} images"
        counts = Counter[str]()
        for name, axes in self.linked.items():
            counts["tracks" if "t" in axes else "3D objects"] += self.cells[name]
        kinds = " and ".join(f"{count} {kind}" for kind, count in counts.items())
        linked = f" Linked cells count once: {kinds}." if counts else ""
        return f"{total} cells in {done}.{linked}{flagged} See {self.report}"


def log_closing_messages(summary: RunSummary, entries: Mapping[str, dict[str, Any]]) -> None:
    """Log what was passed over, replaced, rescaled or flagged.

    `entries` has each image's entry in the run record.
    """
    for reason in dict.fromkeys(summary.passed_over.values()):
        paths = (path for path, why in summary.passed_over.items() if why == reason)
        logger.info("Skipped (%s): %s", reason, _some_of(paths))
    if summary.replaced:
        message = "Results replaced because the model, a setting or the image has changed: %d."
        logger.info(message, len(summary.replaced))
    if kept := [name for name in summary.failures if entries[name].get("from_earlier_run")]:
        logger.warning(
            "These images failed, and keep the results of an earlier run: %s", _some_of(kept)
        )
    held = (entry for entry in entries.values() if "cells" in entry)
    if len({str([entry.get("model_sha256"), entry.get("options")]) for entry in held}) > 1:
        logger.warning(
            "The report and the combined tables mix results from different models or settings. See"
            " %s.",
            RUN_FILE,
        )
    rescaled = [
        f"{name} ({entry['estimated_diameter_px']:.0f} px)"
        for name, entry in entries.items()
        if name in summary.cells and entry.get("estimated_diameter_px") and entry["scale"] != 1
    ]
    if rescaled:
        message = (
            "These images were rescaled by their estimated cell diameter: %s. If an estimate is"
            " wrong, give `diameter`."
        )
        logger.info(message, _some_of(rescaled))
    for flag, advice in ADVICE.items():
        if flagged := [name for name, flags in summary.flags.items() if flag in flags]:
            logger.warning("Flagged as %s: %s. %s", flag, _some_of(flagged), advice)


def _some_of(items: Iterable[object]) -> str:
    names = list(map(str, items))
    others = len(names) - MAX_NAMED
    return ", ".join(names[:MAX_NAMED]) + (f" and {others} more" if others > 0 else "")
