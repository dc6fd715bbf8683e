"""Which of a file's channels go into a network. None is ever left out without a reason given."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

from keras_w3.arguments import Channels, as_axes, as_channels
from keras_w3.errors import InputError
from keras_w3.io.images.stack import Stack

logger = logging.getLogger(__name__)

MAX_LISTED = 12


@dataclass(frozen=True)
class ChannelChoice:
    """The chosen `channels`, counted from 0, and the network `inputs` that they become.

    Each input has a name, a number such as "#2", or "". RGB read as grey is one input.
    """

    channels: tuple[int, ...]
    inputs: tuple[str, ...]


@dataclass(frozen=True)
class ReadOptions:
    """The user's `channel` and `axes`, and the names of a network's `inputs` if it exists."""

    channel: str | None = None
    axes: str | None = None
    inputs: tuple[str, ...] | None = None

    @classmethod
    def given(cls, channel: Channels | None, axes: str | None) -> Self:
        """Check a caller's arguments."""
        return cls(as_channels(channel), as_axes(axes))

    def choose(self, stack: Stack) -> ChannelChoice:
        names = stack.channel_names
        numbers = [f"#{number}" for number in range(1, len(names) + 1)]
        if self.channel is not None:
            words = [self.channel] if self.channel in names else self.channel.split(",")
            channels = [self.find(word, stack) for word in words]
        elif known := _by_names(self.inputs or (), names):
            channels = known
            if known != list(range(len(names))):
                _say_once(f"Taking the channels {', '.join(self.inputs or ())}, as in training.")
        elif stack.is_rgb and len(self.inputs or [""]) == 1:
            return ChannelChoice((0, 1, 2), ("",))
        elif sorted(self.inputs or ()) == sorted(numbers):
            channels = _by_names(self.inputs or (), numbers)
        elif self._has_moved_channel(names):
            raise self._mismatch(stack)
        else:
            channels = list(range(len(names)))
        if self.inputs is not None and len(channels) != len(self.inputs):
            raise self._mismatch(stack)
        # Channels without names are known by number, so that their choice and order are kept.
        inputs = (names[at] or numbers[at] * (len(names) > 1) for at in channels)
        return ChannelChoice(tuple(channels), tuple(inputs))

    @staticmethod
    def find(word: str | int, stack: Stack, argument: str = "channel") -> int:
        """Return the index of the channel with that name or number. An error names `argument`."""
        word, names = str(word).strip(), stack.channel_names
        named = _by_names([word], names)
        is_number = word.isdecimal() and 1 <= int(word) <= len(names)
        if is_number and not (named and stack.names_beat_numbers):
            return int(word) - 1
        if named:
            return named[0]
        choices = "numbers, or a unique name"
        raise InputError(
            f"{stack.path}: has {_listed(stack)}. Give `{argument}` one of these"
            f" {'names' if stack.names_beat_numbers else choices}, and not {word!r}."
        )

    def _has_moved_channel(self, names: Sequence[str]) -> bool:
        inputs = self.inputs or ()
        pairs = zip(names, inputs, strict=False)
        return any(name and name != wanted and name in inputs for name, wanted in pairs)

    def _mismatch(self, stack: Stack) -> InputError:
        inputs = self.inputs or ()
        named = f" ({', '.join(inputs)})" if all(inputs) else ""
        numbers = (name[1:] if name[:1] == "#" else str(at) for at, name in enumerate(inputs, 1))
        example = ",".join(
            stack.channel_names[: len(inputs)] if stack.names_beat_numbers else numbers
        )
        cure = f'Choose with `channel`, by name or number, as in `channel="{example}"`.'
        if len(stack.channel_names) < len(inputs):
            cure = "Give images with the channels that it was trained on."
        return InputError(
            f"{stack.path}: has {_listed(stack)}, and the model takes {len(inputs)}{named}. {cure}"
        )


def _by_names(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """Return the position of each wanted name, or an empty list unless each occurs exactly once."""
    folded = [name.casefold() for name in names]
    if all(name and folded.count(name.casefold()) == 1 for name in wanted):
        return [folded.index(name.casefold()) for name in wanted]
    return []


def _listed(stack: Stack) -> str:
    names = stack.channel_names
    entries = [f"{number} {name}".strip() for number, name in enumerate(names, 1)]
    if stack.names_beat_numbers:
        entries = list(names)
    if len(entries) > MAX_LISTED and not any(names):
        entries = [f"1 to {len(names)}"]
    return f"{len(names)} channel{'s' * (len(names) > 1)} ({', '.join(entries)})"


@cache
def _say_once(message: str) -> None:
    logger.info(message)
