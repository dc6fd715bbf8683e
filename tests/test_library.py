"""What all public functions share: checked arguments, progress, cancelling and examples."""

import doctest
import random
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tifffile

import keras_w3
from keras_w3 import Cancelled, InputError, Settings
from keras_w3.models.checkpoint import Checkpoint
from tests.support.paths import EXAMPLES

IMAGE = tifffile.imread(EXAMPLES / "images" / "nuclei_1.tif")
TRUTH = tifffile.imread(EXAMPLES / "masks" / "nuclei_1.tif")
PAIR = (IMAGE, TRUTH)


@pytest.fixture(autouse=True)
def annotated(run):
    shutil.copytree(EXAMPLES, "annotated")


class Watcher:
    """Records the progress of a call on another thread, and cancels it from a share on."""

    def __init__(self, cancel_from=2):
        self.shares, self.threads, self.cancel_from = [], set(), cancel_from
        self.cancel = threading.Event()

    def on_progress(self, share_done, seconds_left):
        assert 0 <= seconds_left < 3600
        self.shares.append(share_done)
        self.threads.add(threading.get_ident())
        if share_done >= self.cancel_from:
            self.cancel.set()

    def call(self, function, *arguments, **options):
        options |= {"on_progress": self.on_progress, "cancel": self.cancel}
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(function, *arguments, **options).result()

    def assert_complete(self, least_reports):
        assert self.shares == sorted(self.shares) and self.shares[-1] == 1
        assert len(set(self.shares)) >= least_reports and len(self.threads) == 1


@pytest.mark.parametrize("name", sorted(set(keras_w3.__all__) - {"RunSummary", "Prediction"}))
def test_the_examples_in_docstrings_run(name):
    public = getattr(keras_w3, name)
    if isinstance(public, type) and issubclass(public, Exception):
        assert public.__doc__
        return
    given = {"keras_w3": keras_w3, "np": np, "image": IMAGE, "truth": TRUTH}
    runner = doctest.DocTestRunner()
    for test in doctest.DocTestFinder().find(public, globs=given):
        runner.run(test)
    assert runner.tries and not runner.failures


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("minutes", lambda: keras_w3.fit(PAIR, "m", minutes="1")),
        ("steps", lambda: keras_w3.fit(PAIR, "m", steps=1.5)),
        ("complete", lambda: keras_w3.fit(PAIR, "m", complete="no")),
        ("recipe", lambda: keras_w3.fit(PAIR, "m", recipe="fast")),
        ("data", lambda: keras_w3.fit(IMAGE, "m")),
        ("val", lambda: keras_w3.fit(PAIR, "m", val=([IMAGE], [TRUTH, TRUTH]))),
        (r"labels\[0\]", lambda: keras_w3.fit((IMAGE, TRUTH[1:]), "m")),
        (r"labels\[0\]", lambda: keras_w3.fit((IMAGE, TRUTH / 3), "m")),
        ("output", lambda: keras_w3.fit(PAIR, None)),
        ("start", lambda: keras_w3.fit(PAIR, "m", start=3)),
        ("on_progress", lambda: keras_w3.fit(PAIR, "m", on_progress=True)),
        ("cancel", lambda: keras_w3.fit(PAIR, "m", cancel=True)),
        ("model", lambda: keras_w3.load(3)),
        ("models", lambda: keras_w3.export([], "m")),
        ("inputs", lambda: keras_w3.segment(IMAGE)),
        ("save", lambda: keras_w3.segment("annotated", save=["flows"])),
        ("shard", lambda: keras_w3.segment("annotated", shard=(3, 2))),
        ("diameter", lambda: keras_w3.load().segment(IMAGE, diameter=[20, 30])),
        ("pixel_size", lambda: keras_w3.load().segment(IMAGE, pixel_size=-1)),
        ("tile", lambda: keras_w3.load().segment(IMAGE, tile="large")),
        ("method", lambda: keras_w3.load().segment(IMAGE, method=None)),
        ("axes", lambda: keras_w3.load().segment(IMAGE, axes="TYX")),
        ("channel", lambda: keras_w3.load().segment(IMAGE, channel=1.5)),
        ("channel", lambda: keras_w3.load().segment(IMAGE, channel=0)),
        ("image", lambda: keras_w3.load().segment("x.tif")),
        ("image", lambda: keras_w3.load().segment([[1, 2], [3]])),
        ("labels", lambda: keras_w3.measure(TRUTH / 3)),
        ("labels", lambda: keras_w3.overlay(IMAGE, None)),
        ("truth", lambda: keras_w3.evaluate(TRUTH, None)),
        ("labels", lambda: keras_w3.three_classes(TRUTH / 3)),
        ("k", lambda: keras_w3.three_classes(TRUTH, k=-1)),
        ("beta", lambda: keras_w3.triplex_weights(TRUTH.clip(0, 2), [1, 1, 1], 0, 1)),
        ("image", lambda: keras_w3.normalise(IMAGE[0])),
        ("rng", lambda: keras_w3.augment(0, IMAGE[..., None], TRUTH)),
        ("images", lambda: keras_w3.make_dataset([IMAGE], [TRUTH])),
    ],
)
def test_a_wrong_argument_is_named(name, call):
    with pytest.raises(InputError, match=f"`{name}`"):
        call()
    assert not Path("m").exists()


def test_numpy_scalars_serve_as_numbers(shipped):
    given = {"diameter": np.float64(24), "tile": np.int64(200), "flips": np.False_}
    assert np.array_equal(
        shipped.segment(IMAGE, **given), shipped.segment(IMAGE, diameter=24, tile=200)
    )
    settings = Settings(steps=np.int64(2), beta=np.float32(3))
    assert (type(settings.steps), type(settings.beta)) == (int, float)


def test_settings_take_their_recipes_values():
    paper = Settings(recipe="paper", crop_size=64)
    assert (paper.complete, paper.tempered, paper.depth) == (True, False, False)
    batch = next(iter(keras_w3.make_dataset([keras_w3.normalise(IMAGE)], [TRUTH], paper)))
    assert batch["image"].shape == (1, 64, 64, 1)


def test_a_fit_can_be_cancelled_in_each_stage_and_resumed():
    options = {"steps": 10, "crop_size": 48, "start": "scratch", "resume": True}
    steps_done = []
    for share in (0.001, 0.3, 0.95):
        with pytest.raises(Cancelled):
            Watcher(share).call(keras_w3.fit, PAIR, "m", **options)
        path = Path("m/checkpoint.npz")
        steps_done.append(Checkpoint.read(path).state.step if path.exists() else None)
        assert not Path("m/1").exists()
    assert steps_done == [None, 4, 10]
    watcher = Watcher()
    assert watcher.call(keras_w3.fit, PAIR, "m", **options) == Path("m/1")
    watcher.assert_complete(6)


def test_a_fit_by_minutes_trains_that_long_and_leaves_the_hosts_generators_alone():
    def next_draws():
        return random.getrandbits(64), np.random.randint(2**31)  # noqa: NPY002

    draws = []
    for name in ("first", "second"):
        with pytest.raises(Cancelled):
            Watcher(0.021).call(
                keras_w3.fit, PAIR, name, minutes=0.1, start="scratch", crop_size=48
            )
        draws.append(next_draws())
    assert draws[0][0] != draws[1][0] and draws[0][1] != draws[1][1]
    training = keras_w3.load(keras_w3.fit(PAIR, "first", resume=True)).record.training
    assert training["seconds"] >= 6 and training["steps"] == training["history"][-1]["step"]
    assert all(row["seconds"] < 6 for row in training["history"][:-1])


def test_an_export_reports_and_adds_no_version_if_cancelled(shipped):
    with pytest.raises(Cancelled):
        Watcher(0.5).call(keras_w3.export, shipped.path, "m", val=PAIR)
    assert not list(Path().glob("m/*"))


def test_a_stack_reports_each_plane_and_can_be_cancelled(shipped):
    stack, watcher, cancelling = np.stack([IMAGE] * 4), Watcher(), Watcher(0.5)
    watcher.call(shipped.segment, stack, axes="ZYX")
    watcher.assert_complete(4)
    with pytest.raises(Cancelled):
        cancelling.call(shipped.segment, stack, axes="ZYX")
    assert cancelling.shares == [0.25, 0.5]


def test_a_cancelled_folder_run_keeps_its_finished_images(shipped):
    Path("in").mkdir()
    for number in range(20):
        tifffile.imwrite(f"in/{number}.tif", IMAGE)
    with pytest.raises(Cancelled):
        Watcher(0.4).call(keras_w3.segment, "in", "out", shipped)
    assert 0 < len(list(Path("out").glob("*_masks.tif"))) < 20
    watcher = Watcher()
    assert len(watcher.call(keras_w3.segment, "in", "out", shipped).cells) == 20
    watcher.assert_complete(2)


def test_a_folder_run_sums_up_what_it_did(shipped):
    Path("annotated/images/nuclei_2.tif").write_bytes(b"cut")
    summary = keras_w3.segment("annotated", "out", truth="annotated")
    assert (summary.images, list(summary.failures)) == (3, ["nuclei_2"])
    assert summary.cells["nuclei_1"] == shipped.segment(IMAGE).max()
    assert list(summary.scores["images"]) == list(summary.cells) and summary.report.exists()
    assert set(summary.passed_over) == set(Path("annotated/masks").iterdir())
