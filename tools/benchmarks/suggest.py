"""Correcting the places that `suggest` names, against random ones. Full labels play the person."""

import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np

import keras_w3
from keras_w3.io.annotations.masks import read_labels
from keras_w3.io.annotations.outlines import Outline, Role, fill
from keras_w3.io.annotations.qupath import write_geojson
from keras_w3.io.images.planes import read_image
from keras_w3.io.layout.pairing import find_training_pairs
from keras_w3.labels.cells import cell_centres, square_around
from keras_w3.labels.tracing import rectangle, trace
from keras_w3.suggestion.places import SIDE_IN_DIAMETERS
from keras_w3.suggestion.ranking import Suggestion, rank, review
from tools.benchmarks.records import markdown_table, publish, remembered

Window = tuple[slice, ...]
ARMS = ("first", "random", "suggested")


@dataclass
class Notebook:
    """What the person has done in one image."""

    image: Path
    truth: np.ndarray
    cells: set[int] = field(default_factory=set)
    finished: list[Window] = field(default_factory=list)

    def write(self, folder: Path) -> None:
        shutil.copy(self.image, folder)
        outlined = dict(trace(self.truth * np.isin(self.truth, list(self.cells))))
        outlines = [Outline(str(cell), Role.CELL, rings) for cell, rings in outlined.items()]
        outlines += [Outline("", Role.BACKGROUND, rectangle(each)) for each in self.finished]
        write_geojson(folder / f"{self.image.stem}.geojson", outlines)


def first_round(train: Path, count: int, rng: np.random.Generator) -> dict[str, Notebook]:
    notebooks = [Notebook(image, read_labels(mask)) for image, mask in find_training_pairs(train)]
    cells = [(book, cell) for book in notebooks for cell in range(1, book.truth.max() + 1)]
    for index in rng.choice(len(cells), count, replace=False):
        book, cell = cells[index]
        book.cells.add(cell)
    return {book.image.name: book for book in notebooks}


def correct(places: Iterable[tuple[Notebook, Window]], count: int) -> None:
    """Outline every cell that reaches into each place, until `count` have been added."""
    for book, window in places:
        new = sorted(set(np.unique(book.truth[window]).tolist()) - {0, -1} - book.cells)
        book.cells.update(new[:count])
        if len(new) > count:
            return
        book.finished.append(window)
        count -= len(new)
    raise click.ClickException(f"The places ran out with {count} cells to go.")


def random_places(
    notebooks: dict[str, Notebook], side: int, rng: np.random.Generator
) -> Iterator[tuple[Notebook, Window]]:
    """Each is around a cell, as nobody would go to correct an empty square."""
    spots = [(book, centre) for book in notebooks.values() for centre in cell_centres(book.truth)]
    for index in rng.permutation(len(spots)):
        book, centre = spots[index]
        yield book, square_around(centre, side, book.truth.shape)


def suggested_places(
    notebooks: dict[str, Notebook], suggestions: list[Suggestion]
) -> Iterator[tuple[Notebook, Window]]:
    for each in suggestions:
        if each.outline.role is Role.PLACE:
            book = notebooks[each.image.name]
            yield book, fill(each.outline.rings, book.truth.shape)[0]


def share_really_missed(notebooks: dict[str, Notebook], cells: list[Suggestion]) -> float:
    """The share of suggested cells that lie mostly on true cells without an outline."""
    hits = []
    for each in cells:
        book = notebooks[each.image.name]
        window, mask = fill(each.outline.rings, book.truth.shape)
        under = book.truth[window][mask]
        hits.append(np.mean((under > 0) & ~np.isin(under, list(book.cells))) > 0.5)
    return float(np.mean(hits))


def run_arm(
    arm: str, data: Path, work: Path, first: int, added: int, steps: int, seed: int
) -> dict[str, Any]:
    rng, result = np.random.default_rng(seed), {}
    notebooks = first_round(data / "train", first, rng)
    if arm != "first":
        model = keras_w3.load(work / "first" / "model")
    if arm == "random":
        side = round(SIDE_IN_DIAMETERS * model.record.cell_diameter)
        correct(random_places(notebooks, side, rng), added)
    elif arm == "suggested":
        pairs = find_training_pairs(work / "first" / "data")
        suggestions = rank([review(model, *pair, place_count=added) for pair in pairs], added)
        cells = [each for each in suggestions if each.outline.role is Role.CELL]
        result = {"missed": len(cells), "really_missed": share_really_missed(notebooks, cells)}
        correct(suggested_places(notebooks, suggestions), added)
    folder = work / arm / "data"
    shutil.rmtree(work / arm, ignore_errors=True)
    folder.mkdir(parents=True)
    for book in notebooks.values():
        book.write(folder)
    version = keras_w3.fit(folder, work / arm / "model", start="scratch", steps=steps, seed=seed)
    fitted, test = keras_w3.load(version), find_training_pairs(data / "test")
    found = [fitted.segment(read_image(image).pixels) for image, _ in test]
    return result | {"pq": keras_w3.evaluate(found, [read_labels(mask) for _, mask in test])["pq"]}


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--first", default=150, help="Cells outlined at random for the first model.")
@click.option("--added", default=300, help="Cells outlined in the second round.")
@click.option("--steps", default=1000)
@click.option("--seed", "seeds", multiple=True, type=int, default=[0, 1, 2])
@click.option("--results", type=click.Path(path_type=Path), default="benchmark_results")
@click.option("--docs", is_flag=True, help="Write the table into docs/benchmarks.md.")
def main(
    data: Path, first: int, added: int, steps: int, seeds: list[int], results: Path, docs: bool
) -> None:
    """DATA has train/ and test/."""
    name, rows = data.resolve().name, []
    for seed in seeds:
        work = results / "suggest" / f"{name}_{first}_{added}_{steps}_{seed}"
        runs = [
            remembered(
                work / f"{arm}.json", partial(run_arm, arm, data, work, first, added, steps, seed)
            )
            for arm in ARMS
        ]
        rows.append([*(run["pq"] for run in runs), runs[-1]["missed"], runs[-1]["really_missed"]])
    header = ["Seed", "First round", "Random places", "Suggested places", "Missed cells", "Real"]
    table = markdown_table(
        header,
        (
            [seed, *pqs, round(missed), f"{real:.0%}"]
            for seed, (*pqs, missed, real) in zip(
                [*seeds, "mean"], [*rows, np.mean(rows, axis=0)], strict=True
            )
        ),
    )
    print(table)
    if docs:
        method = f"Test PQ on `{name}` with {first} cells and then {added} more, {steps} steps each"
        publish("suggest", f"{table}\n\n{method}, on {runs[0]['hardware']}.")


if __name__ == "__main__":
    main()
