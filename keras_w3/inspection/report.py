"""The table and remarks that `inspect` prints."""

from collections.abc import Sequence

import numpy as np

from keras_w3.inspection.survey import Field, Survey
from keras_w3.io.tables import align
from keras_w3.labels.cells import diameter_of, network_scale

HEADER = ["image", "annotation", "size", "cells", "diameter", "touch", "in cells", "not annotated"]


def describe(survey: Survey) -> str:
    rows = [HEADER]
    for field in survey.fields:
        annotation = field.annotation.path.relative_to(survey.folder).as_posix()
        height, width = field.labels.shape
        rows.append([field.name, annotation, f"{width}×{height}", *_figures([field])])
    rows.append([f"({len(survey.fields)} in all)", "", "", *_figures(survey.fields)])
    lines = align(rows, text_columns=2)
    if len(survey.areas):
        small, median, large = diameter_of(np.percentile(survey.areas, [5, 50, 95]))
        lines += ["", f"Nine in ten cells are {small:.0f} to {large:.0f} px across."]
        if (scale := network_scale(median)) != 1:
            lines[-1] += f" Training rescales the images by {scale:.2f}."
    remarks = [f"  {remark}" for remark in survey.remarks]
    return "\n".join([*lines, "Worth a look:" if remarks else "Nothing looks odd.", *remarks])


def _figures(fields: Sequence[Field]) -> list[str]:
    areas = np.concatenate([field.areas for field in fields])
    pixels = sum(field.labels.size for field in fields)
    unannotated = sum(np.count_nonzero(field.labels < 0) for field in fields)
    touching = sum(field.touching for field in fields)
    of_cells = ["-", "-"]
    if len(areas):
        of_cells = [f"{diameter_of(np.median(areas)):.0f}", f"{touching / len(areas):.0%}"]
    return [
        str(len(areas)),
        *of_cells,
        f"{areas.sum() / pixels:.0%}",
        f"{unannotated / pixels:.0%}",
    ]
