"""The tools that turn clicks and strokes into edits, and their buttons."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QGridLayout, QGroupBox, QLabel

from keras_w3.correction import edits
from keras_w3.correction.corrections import Edit
from keras_w3.napari.canvas import Canvas
from keras_w3.napari.controls import push_button

# A press that moves by fewer pixels of the screen is a click.
CLICK_REACH = 4
LEFT, RIGHT = 1, 2


@dataclass(frozen=True)
class Tool:
    """With a tool that `strokes`, a drag draws a line and does not move the image."""

    edit: Edit
    key: str
    strokes: bool
    hint: str
    if_nothing: str


_SWEEP = " Shift and drag for many."
TOOLS = {
    "Accept": Tool(
        edits.accept, "A", False,
        "Click a yellow cell that is right. Right-click a false one. Hold H to hide all.",
        "The model has no new cell there. Use Draw to add one.",
    ),
    "Reject": Tool(
        edits.reject, "R", False,
        "Click anything that is not a cell. If only its outline is wrong, use Draw." + _SWEEP,
        "There is no cell there to reject.",
    ),
    "Draw": Tool(
        edits.draw, "D", True,
        "Drag around a cell. Hold Space to move the image.",
        "Keep the button pressed, and go around the cell. To redraw one of yours, Clear it first.",
    ),
    "Merge": Tool(
        edits.merge, "J", True,
        "Click one part of a cell and then the other, or drag across them.",
        "Merge needs two different cells.",
    ),
    "Split": Tool(
        edits.split, "S", True,
        "Drag a line right through a cell, where it should be divided.",
        "Nothing was split. Start and end the line outside the cell.",
    ),
    "Clear": Tool(
        edits.clear, "C", False,
        "Click a cell of yours or a hatched area, to take it back." + _SWEEP,
        "You have marked nothing there.",
    ),
}  # fmt: skip


class Toolbox(QGroupBox):
    """Calls `apply` with a tool and its points, and `painted` after one of napari's own tools."""

    def __init__(
        self,
        canvas: Canvas,
        apply: Callable[[Tool, np.ndarray], object],
        painted: Callable[[], object],
    ) -> None:
        super().__init__("Correct")
        self._canvas, self._apply, self._layer = canvas, apply, canvas.cells
        self._name, self._first_part = "Accept", list[np.ndarray]()
        self.buttons = {
            name: push_button(f"{name} ({tool.key})", tool.hint) for name, tool in TOOLS.items()
        }
        self.undo, self.redo = push_button("Undo", "Ctrl+Z"), push_button("Redo", "Ctrl+Shift+Z")
        self.next = push_button(
            "Next (N)", "Go to a place where the model is unsure, in any image."
        )
        self._hint = QLabel(wordWrap=True)
        self._hint.setMinimumHeight(3 * self._hint.fontMetrics().lineSpacing())
        self.setStyleSheet("QPushButton:checked { background-color: #0072c3; color: white; }")
        grid = QGridLayout(self)
        for at, (name, button) in enumerate(self.buttons.items()):
            button.setCheckable(True)
            button.clicked.connect(lambda _=None, name=name: self.choose(name))
            self._layer.bind_key(TOOLS[name].key, lambda _, name=name: self.choose(name))
            grid.addWidget(button, *divmod(at, 3))
        grid.addWidget(self._hint, 2, 0, 1, 3)
        for column, button in enumerate((self.undo, self.redo, self.next)):
            grid.addWidget(button, 3, column)
        # napari's own history would know only of its brushes, and only on one plane.
        for layer in (canvas.cells, canvas.proposals, canvas.marks):
            layer.undo, layer.redo = self.undo.click, self.redo.click
        # napari may announce a change just before it makes it.
        self._layer.events.paint.connect(lambda _: QTimer.singleShot(0, painted))
        self._layer.events.mode.connect(self._show_choice)
        self._layer.bind_key("Space", self._hold_to_move)
        self._layer.bind_key("H", self._hold_to_hide)
        canvas.viewer.mouse_drag_callbacks.append(self._on_drag)
        canvas.viewer.layers.selection.events.active.connect(self._show_choice)
        self._show_choice()

    def choose(self, name: str) -> None:
        self._name, self._layer.mode = name, "pan_zoom"
        self.forget_first_part()
        self._canvas.activate()
        self._show_choice()

    def forget_first_part(self) -> None:
        self._first_part = []

    def release(self) -> None:
        """Let go of the viewer, which may outlive this panel."""
        self._canvas.viewer.mouse_drag_callbacks.remove(self._on_drag)
        self._canvas.viewer.layers.selection.events.active.disconnect(self._show_choice)

    @property
    def _is_active(self) -> bool:
        """Whether the mouse is ours. It stays so while the user sets an image's contrast."""
        active = self._canvas.viewer.layers.selection.active
        is_free = active is None or (active in self._canvas.layers and active.mode == "pan_zoom")
        return is_free and self._layer in self._canvas.viewer.layers

    def _show_choice(self, _: object = None) -> None:
        for name, button in self.buttons.items():
            button.setChecked(self._is_active and name == self._name)
        hint = "napari's own tool is in use. Choose one of these to go back."
        self._hint.setText(
            TOOLS[self._name].hint if self._is_active or not self._canvas.images else hint
        )
        if self._is_active:
            self._canvas.viewer.scene.camera.mouse_pan = not TOOLS[self._name].strokes

    def _hold_to_move(self, _: object) -> Iterator[None]:
        mode, self._layer.mode = self._layer.mode, "pan_zoom"
        self._canvas.viewer.scene.camera.mouse_pan = True
        yield
        self._layer.mode = mode
        self._show_choice()

    def _hold_to_hide(self, _: object) -> Iterator[None]:
        """Show the bare image, since outlines cover a stain of the membrane."""
        layers = (self._canvas.cells, self._canvas.proposals, self._canvas.marks)
        for layer in layers:
            layer.visible = False
        yield
        for layer in layers:
            layer.visible = True

    def _on_drag(self, viewer: Any, event: Any) -> Iterator[None]:
        if not (self._is_active and self._canvas.is_flat) or event.button not in (LEFT, RIGHT):
            return
        tool = TOOLS["Reject" if event.button == RIGHT else self._name]
        draws = event.button == LEFT and (
            "Shift" in event.modifiers or not viewer.scene.camera.mouse_pan
        )
        stroke, start, is_click = [self._point(event)], np.array(event.pos), True
        yield
        while event.type == "mouse_move":
            is_click &= bool(np.abs(event.pos - start).max() < CLICK_REACH)
            if draws:
                stroke.append(self._point(event))
                self._canvas.trace(stroke)
            yield
        self._canvas.trace([])
        self._canvas.activate()
        if is_click and tool is TOOLS["Merge"]:
            self._merge_by_clicks(stroke[0])
        elif is_click:
            self._apply(tool, np.array(stroke[:1]))
        elif draws:
            self._apply(tool, np.array(stroke) if tool is TOOLS["Draw"] else edits.along(stroke))

    def _merge_by_clicks(self, point: np.ndarray) -> None:
        points, self._first_part = [*self._first_part, point], []
        if len(points) == 2:
            self._show_choice()
            self._apply(TOOLS["Merge"], np.array(points))
        else:
            self._first_part = points
            self._canvas.trace(
                [point + step for step in ((-2, 0), (0, 2), (2, 0), (0, -2), (-2, 0))]
            )
            self._hint.setText("Now click the other part.")

    def _point(self, event: Any) -> np.ndarray:
        return np.array(self._layer.world_to_data(event.position))
