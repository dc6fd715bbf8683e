"""The panel's parts for choosing a model and its settings, and for messages."""

import logging
import re
from pathlib import Path

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import (
    QComboBox,
    QFileDialog,
    QFormLayout,
    QGroupBox,
    QLabel,
    QLineEdit,
    QPushButton,
    QSpinBox,
    QWidget,
)
from superqt import QCollapsible, QLabeledDoubleSlider

from keras_w3.correction.proposing import Choices, channel_of
from keras_w3.errors import DivergedError, InputError
from keras_w3.io.images.stack import Stack
from keras_w3.models.folder import find_version
from keras_w3.settings import MAX_SENSITIVITY

logger = logging.getLogger(__name__)

_OTHER = "Other model…"
_RARE_FIELDS = ("diameter", "axes", "pattern")
_ARGUMENT = re.compile(r'`(\w+)(?:="([^`]*)")?`')


class Settings(QGroupBox):
    """The fields of `Choices`. `reading_changed` says that the folder must be read anew."""

    changed, reading_changed, failed = Signal(), Signal(), Signal(object)

    def __init__(self) -> None:
        super().__init__("Find cells")
        self.model, self.channel, self.nuclei = narrow_list(), narrow_list(), narrow_list()
        self.model.addItem("Shipped model", None)
        self.model.addItem(_OTHER, _OTHER)
        self.channel.addItem("Automatic", None)
        self.nuclei.addItem("None", None)
        self.sensitivity = QLabeledDoubleSlider(Qt.Orientation.Horizontal)
        self.sensitivity.setRange(-MAX_SENSITIVITY, MAX_SENSITIVITY)
        self.sensitivity.setSingleStep(0.1)
        self.sensitivity.setDecimals(1)
        self.sensitivity.setToolTip(
            "Move right to add fainter cells, or left to drop the least certain."
        )
        self.diameter = QSpinBox(maximum=10_000, suffix=" px", specialValueText="Automatic")
        self.diameter.setKeyboardTracking(False)
        self.axes = QLineEdit(placeholderText="Such as ZYX or CYX")
        self.pattern = QLineEdit(placeholderText="Such as {well}_w{c}.tif")
        self._form, rare, self.more = QFormLayout(self), QWidget(), QCollapsible("More")
        for form, names in (
            (self._form, ("model", "channel", "nuclei", "sensitivity")),
            (QFormLayout(rare), _RARE_FIELDS),
        ):
            for name in names:
                form.addRow(name.title(), getattr(self, name))
        self.more.addWidget(rare)
        for part in (self.more, self.more.content(), rare):
            part.layout().setContentsMargins(0, 0, 0, 0)
        self._form.addRow(self.more)
        self._model: Path | None = None
        self.model.activated.connect(self._choose_model)
        for signal in (
            self.channel.activated,
            self.nuclei.activated,
            self.sensitivity.valueChanged,
            self.diameter.valueChanged,
        ):
            signal.connect(lambda _: self.changed.emit())
        for field in (self.axes, self.pattern):
            field.editingFinished.connect(self.reading_changed)

    @property
    def choices(self) -> Choices:
        return Choices(
            self._model,
            self.channel.currentData(),
            self.nuclei.currentData(),
            self.diameter.value() or None,
            round(self.sensitivity.value(), 1),
            self.axes.text().strip() or None,
            self.pattern.text().strip() or None,
        )

    def set_choices(self, choices: Choices) -> None:
        """Take what the command line can set."""
        self.set_model(choices.model)
        if choices.channel:
            _select(self.channel, choices.channel)
        self.axes.setText(choices.axes or "")
        self.pattern.setText(choices.pattern or "")

    def set_model(self, version: Path | None) -> None:
        """Choose a model, with the channel that it was fitted on."""
        channel, self._model = channel_of(version), version and version.absolute()
        if channel:
            _select(self.channel, channel)
        if self._model and self.model.findData(str(self._model)) < 0:
            name = f"{self._model.parent.name}, version {self._model.name}"
            self.model.insertItem(self.model.count() - 1, name, str(self._model))
        self.model.setCurrentIndex(self.model.findData(str(self._model)) if version else 0)

    def offer_channels(self, stack: Stack) -> None:
        """List the image's channels. The chosen ones stay chosen, unless it has only one."""
        names, words = stack.channel_names, {}
        for number, name in enumerate(names, 1):
            is_clear = name and names.count(name) == 1 and not name.isdecimal()
            word = name if is_clear or stack.names_beat_numbers else str(number)
            words[word] = name or f"Channel {number}"
        for field in (self.channel, self.nuclei):
            chosen = field.currentData() if len(names) > 1 else None
            while field.count() > 1:
                field.removeItem(1)
            for word, text in words.items():
                field.addItem(text, word)
            _select(field, chosen)
            self._form.setRowVisible(field, len(names) > 1)
        if len(names) > 1 and not (stack.is_rgb or self._model or self.channel.currentData()):
            self.channel.setCurrentIndex(1)

    def reveal(self, field: str) -> None:
        if field in _RARE_FIELDS:
            self.more.expand(animate=False)

    def _choose_model(self) -> None:
        chosen = self.model.currentData()
        if chosen == _OTHER:
            chosen = QFileDialog.getExistingDirectory(self, "A model's folder") or self._model
        try:
            self.set_model(chosen and find_version(chosen))
        except InputError as error:
            self.set_model(self._model)
            self.failed.emit(error)
        else:
            self.changed.emit()


class Message(QLabel):
    """A few lines of plain text, which are orange for a problem."""

    warned, named_field = Signal(str), Signal(str)

    def __init__(self) -> None:
        super().__init__(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        # A long path must not widen the panel.
        self.setMinimumWidth(1)
        self.folder: Path | None = None
        self.warned.connect(self.warn)

    def say(self, text: str = "") -> None:
        self.setStyleSheet("")
        self.setText(text)

    def warn(self, text: str) -> None:
        """Show a library's message, with its arguments as the panel's fields are called."""
        if self.folder:
            text = re.sub(re.escape(str(self.folder)) + r"[/\\]", "", text)
        for name, _ in _ARGUMENT.findall(text):
            self.named_field.emit(name)
        text = _ARGUMENT.sub(lambda at: f"{at[1].title()} {at[2] or ''}".strip(), text)
        self.setStyleSheet("background-color: #ffcc80; color: black; padding: 4px;")
        self.setText(text)

    def show_error(self, error: Exception) -> None:
        if isinstance(error, InputError | DivergedError):
            self.warn(str(error))
        elif isinstance(error, MemoryError):
            self.warn("The computer ran out of memory. Cut the images into smaller ones.")
        elif isinstance(error, OSError):
            self.warn(
                f"A file could not be read or saved ({error}). Check permissions and free space."
            )
        else:
            logger.info("The cause of the error in the window:", exc_info=error)
            self.warn(
                f"keras-w3 failed ({type(error).__name__}: {error}). Your corrections are saved."
            )


def push_button(text: str, tip: str) -> QPushButton:
    """Return a button that leaves the keys to the image, as Space would otherwise press it."""
    return QPushButton(text, toolTip=tip, focusPolicy=Qt.FocusPolicy.NoFocus)


def narrow_list() -> QComboBox:
    """Return a drop-down list that long names do not widen."""
    policy = QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
    return QComboBox(sizeAdjustPolicy=policy, minimumContentsLength=10)


def _select(field: QComboBox, word: str | None) -> None:
    if word and field.findData(word) < 0:
        field.addItem(word, word)
    field.setCurrentIndex(field.findData(word) if word else 0)
