"""The plugin's widget, which joins the panel, the canvas and the library's calls."""

from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Any

import numpy as np
from napari import Viewer
from qtpy.QtCore import QEvent
from qtpy.QtWidgets import QApplication, QFileDialog

from keras_w3.batch.outcome import RunSummary
from keras_w3.correction import proposing
from keras_w3.correction.corrections import Corrections
from keras_w3.correction.folder import FolderImage, folder_of, list_images
from keras_w3.correction.tour import Stop, Tour
from keras_w3.errors import InputError
from keras_w3.io.layout.patterns import as_pattern
from keras_w3.labels.plane_cells import PlaneCells
from keras_w3.napari.background import LibraryWarnings, Worker
from keras_w3.napari.canvas import Canvas
from keras_w3.napari.editor import Editor
from keras_w3.napari.panel import Panel
from keras_w3.napari.tools import Tool, Toolbox
from keras_w3.progress import Progress


def _showing_errors(method: Callable[..., None]) -> Callable[..., None]:
    @wraps(method)
    def guarded(self: Annotator, *arguments: Any, **keywords: Any) -> None:
        try:
            method(self, *arguments, **keywords)
        except Exception as error:  # The window shows any, and carries on.
            self.message.show_error(error)

    return guarded


class Annotator(Panel):
    """Correct a model's cells, and train it on the corrections."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        # napari gives a plugin a proxy, whose layers would not be the very ones that were added.
        self.viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)
        self.canvas, self._proposer = Canvas(self.viewer), proposing.Proposer()
        self.toolbox = Toolbox(self.canvas, self._use_tool, self._take_paint)
        self.arrange(self.toolbox)
        self.editor: Editor | None = None
        self._folder, self._images = Path(), list[FolderImage]()
        self._tour = Tour([], self._proposer)
        self._histories: dict[str, Corrections] = {}
        self._reading: tuple[str | None, ...] = ()
        # One worker answers at once while the other trains.
        self.quick, self.slow = Worker(), Worker()
        self._warnings = LibraryWarnings(self.message.warned.emit)
        self._connect()
        self.message.say("Open a folder. Or drop an image into napari, and press Use open image.")

    def _connect(self) -> None:
        for button, action in {
            self.open_folder: self._ask_for_folder,
            self.open_layer: self._open_selected_layer,
            self.toolbox.undo: partial(self._step, back=True),
            self.toolbox.redo: partial(self._step, back=False),
            self.toolbox.next: self._find_next,
            self.train: self._train,
            self.results: self._save_results,
            self.cancel: self._cancel,
        }.items():
            button.clicked.connect(lambda _=None, action=action: action())
        self.canvas.cells.bind_key("N", lambda _: self.toolbox.next.click())
        self.canvas.cells.bind_key("T", lambda _: self.train.click())
        self.image_list.activated.connect(lambda at: self._open_image(self._images[at]))
        self.settings.changed.connect(self.message.say)
        self.settings.changed.connect(self._segment)
        self.settings.reading_changed.connect(self._read_anew)
        for source in (self.settings, self.quick, self.slow):
            source.failed.connect(self.message.show_error)
        self.quick.failed.connect(
            lambda _: (self.editor.show if self.editor else self.counts.clear)()
        )
        self.message.named_field.connect(self.settings.reveal)
        self.slow.progressed.connect(self.show_progress)
        self.slow.busy_changed.connect(self.show_long_job)
        self.viewer.dims.events.point.connect(self._follow_slider)
        QApplication.instance().aboutToQuit.connect(self.stop)

    def stop(self) -> None:
        """End all work in the background. Nothing is left to save."""
        self.quick.cancel()
        self.slow.cancel()
        self._warnings.close()

    def changeEvent(self, event: QEvent) -> None:
        """Take the layers along when napari closes the panel, as edits would go unsaved."""
        if event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self._close_image()
            self.stop()
            self.toolbox.release()
            self.viewer.dims.events.point.disconnect(self._follow_slider)
        super().changeEvent(event)

    @_showing_errors
    def open(self, data: Path, keep_model: bool = False, name: str = "") -> None:
        """Open a folder, or an image's folder at that image, with the model last trained there."""
        folder, choices = folder_of(data.absolute()), self.settings.choices
        pattern = as_pattern(choices.pattern)

        def show(images: list[FolderImage]) -> None:
            self._close_image()
            self._images, self._tour, self._histories = images, Tour(images, self._proposer), {}
            self.image_list.addItems([image.name for image in images])
            asked = (each for each in images if each.holds(data) or each.name == name)
            self._open_image(next(asked, images[0]))

        self._close_image()
        self._folder = self.message.folder = folder
        self._images = []
        self.image_list.clear()
        self._reading = (choices.axes, choices.pattern)
        if not keep_model and (trained := proposing.latest_model(folder)):
            self.settings.set_model(trained)
        self.message.say()
        self.counts.setText("Reading the folder…")
        self.quick.start(lambda _: list_images(folder, pattern), show)

    def _ask_for_folder(self) -> None:
        if chosen := QFileDialog.getExistingDirectory(self, "A folder of images"):
            self.open(Path(chosen))

    def _open_selected_layer(self) -> None:
        layer = self.viewer.layers.selection.active
        if layer is None or not layer.source.path:
            self.message.warn(
                "Select a layer that was opened from a file. Corrections are saved beside that"
                " file."
            )
            return
        self.open(Path(layer.source.path))

    def _read_anew(self) -> None:
        choices = self.settings.choices
        if self._reading and self._reading != (choices.axes, choices.pattern):
            self.open(self._folder, keep_model=True, name=self.image_list.currentText())

    def _close_image(self) -> None:
        self._take_paint()
        self.quick.cancel()
        editor, self.editor = self.editor, None
        self.canvas.close()
        self.counts.clear()
        if editor:
            self.quick.afterwards(editor.files.close)

    @_showing_errors
    def _open_image(self, image: FolderImage) -> None:
        if self.editor:
            self.message.say()
        self._close_image()
        self.image_list.setCurrentIndex(self._images.index(image))
        axes = self.settings.choices.axes
        self.editor = Editor(image, axes, self.canvas, self.counts.setText, self._histories)
        self.toolbox.forget_first_part()
        self.settings.offer_channels(self.editor.stack)
        self._segment()

    def _segment(self) -> None:
        if (editor := self.editor) is None:
            return
        plane, choices = editor.plane, self.settings.choices

        def show(cells: PlaneCells) -> None:
            editor.propose(plane, cells.labels)

        self.counts.setText("Looking for cells…")
        self.quick.start(partial(self._proposer.cells, editor.stack, plane, choices), show)

    @_showing_errors
    def _follow_slider(self, _: object) -> None:
        if self.editor and self.editor.follow_slider():
            self.toolbox.forget_first_part()
            self._segment()

    @_showing_errors
    def _use_tool(self, tool: Tool, points: np.ndarray) -> None:
        if self.editor:
            self.message.say("" if self.editor.apply(tool.edit, points) else tool.if_nothing)

    @_showing_errors
    def _take_paint(self) -> None:
        if self.editor:
            self.editor.take_paint()

    @_showing_errors
    def _step(self, back: bool) -> None:
        nothing = f"There is nothing to {'undo' if back else 'redo'} in this image."
        self.message.say("" if self.editor and self.editor.step(back) else nothing)

    def _find_next(self) -> None:
        def go(stop: Stop | None) -> None:
            if stop is None:
                self.message.say("No unchecked cell is left. Train, or raise the sensitivity.")
                self._segment()
                return
            if not self.editor or self.editor.image != stop.image:
                self._open_image(stop.image)
            if self.editor:
                self.canvas.go_to(stop.plane)
                self.canvas.frame(stop.place.window)
                self._segment()
                self.message.say("Correct the cells in the white square.")

        if self._images:
            self.message.say("Looking for a place…")
            self.quick.start(partial(self._tour.next_stop, self.settings.choices), go)

    @_showing_errors
    def _train(self) -> None:
        def use(version: Path) -> None:
            self.settings.set_model(version)
            self.settings.diameter.setValue(0)
            self.settings.sensitivity.setValue(0)
            self.message.say(f"Trained. The model is saved in {version.relative_to(self._folder)}.")
            self._segment()

        if not any(image.target.exists() or image.existing for image in self._images):
            raise InputError("There is nothing to learn from yet. Accept or draw some cells first.")
        self.message.say("Training. You can go on correcting meanwhile.")
        self._start_slow(partial(proposing.train, seconds=self.seconds.value()), use)

    def _save_results(self) -> None:
        def tell(summary: RunSummary) -> None:
            where = summary.report.parent.relative_to(self._folder)
            total = f"{sum(summary.cells.values())} cells in {len(summary.cells)} images"
            if summary.failures:
                self.message.warn(f"{total}. {next(iter(summary.failures.values()))}")
            else:
                self.message.say(f"The model found {total}. The results are in {where}.")

        if self._images:
            self.message.say("Segmenting all images…")
            self._start_slow(proposing.save_results, tell)

    def _start_slow(self, call: Callable[..., object], then: Callable[[Any], None]) -> None:
        folder, choices = self._folder, self.settings.choices

        def work(progress: Progress) -> object:
            return call(folder, choices, on_progress=progress.on_progress, cancel=progress.cancel)

        self.slow.start(work, then)

    def _cancel(self) -> None:
        self.slow.cancel()
        self.message.say("Cancelled. The model is unchanged.")
