"""A pattern such as "{well}_w{c}.tif", which names the parts of a file's name."""

import os
import re
import string
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import parse

from keras_w3.arguments import wrong
from keras_w3.errors import UsageError

AXES = ("t", "z", "c")

_NUMBER, _ANYTHING = "[0-9]+", ".+?"
_WELL = "r[0-9]+c[0-9]+|[A-Za-z]{1,2}-?[0-9]{1,2}"
_SUFFIX = re.compile(r"\.[A-Za-z][A-Za-z0-9]*$")
# Parts become columns of the tables, beside these.
_TABLE_COLUMN = re.compile(
    ""
    "image|label|plane|status|cells|outlines|linked|divisions|channel|model|flags|scale|confidence|first|last|parent|circularity|neighbours|on_edge|(first|last)_z|time_s|[tzc]|.+_(px|um)[23]?|.+_deg|(mean|sum|median|max|nucleus|cytoplasm|background)_.+",
    re.IGNORECASE,
)
_BEFORE_AXIS = re.compile(r"(?<![a-z])(channel|ch|timepoint|time|[cwdtz])[_-]?$", re.IGNORECASE)


class _Part(NamedTuple):
    """A pair of braces, with the text `before` it. `name` is "" for a part to ignore."""

    before: str
    name: str
    width: int | None


class Pattern:
    """A checked pattern. `names` are its parts other than the axes, in their order.

    It describes the last `depth` levels of a path. Where a name can be split in several ways, the
    likeliest is tried first: see `_likely`.
    """

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise wrong("pattern", 'a text such as "{well}_w{c}.tif"', text)
        self.text = text
        body = unicodedata.normalize("NFC", text).replace("\\", "/").removeprefix("./")
        self._suffix = suffix[0].lower() if (suffix := _SUFFIX.search(body)) else ""
        self.depth = body.count("/") + 1
        self._parts, self._ending = self._split(body[: len(body) - len(self._suffix)])
        named = dict.fromkeys(part.name for part in self._parts if part.name)
        self.names = [name for name in named if name not in AXES]
        self._check()
        self._parsers = [self._parser(likely) for likely in (True, False)]

    def match(self, path: Path) -> dict[str, str] | None:
        """Return the text of each named part, or None if the path does not match."""
        if self._suffix and path.suffix.lower() != self._suffix:
            return None
        name = self.ending_of(path).removesuffix(path.suffix)
        for parser in self._parsers:
            if isinstance(found := parser.parse(name), parse.Result):
                return dict(found.named)
        return None

    def ending_of(self, path: Path) -> str:
        """Return as many levels of the path as the pattern describes."""
        return unicodedata.normalize("NFC", "/".join(_levels(path)[-self.depth :]))

    def folder_of(self, path: Path) -> Path:
        """Return the folder above the levels that the pattern describes."""
        return Path(*_levels(path)[: -self.depth])

    def filled(self, values: Mapping[str, str]) -> str:
        """Return the name of the file with these parts, with * for those that are ignored."""
        pieces = (part.before + values.get(part.name, "*") for part in self._parts)
        return "".join(pieces) + self._ending + self._suffix

    @property
    def fixed_name(self) -> str:
        """The text that all files share, without what only announces an axis. It may be ""."""
        texts = [_BEFORE_AXIS.sub("", part.before) for part in self._parts] + [self._ending]
        words = "\0".join(texts).rpartition("/")[2].removesuffix(".ome").split("\0")
        return "_".join(filter(None, (word.strip("_-. ") for word in words)))

    def _split(self, body: str) -> tuple[list[_Part], str]:
        try:
            pieces = list(string.Formatter().parse(body))
        except ValueError:
            raise self._error("has a brace without its partner") from None
        parts, before = [], ""
        for text, name, width, conversion in pieces:
            before += text
            if name is None:
                continue
            is_plain = re.fullmatch(r"([A-Za-z]\w*)?:([1-9][0-9]?)?", f"{name}:{width}", re.ASCII)
            if conversion or not is_plain:
                raise self._error(
                    "has a part that is not a word in braces. Write {well}, or {well:3} for exactly"
                    " three characters, or {} for a part to ignore"
                )
            parts.append(_Part(before, name, int(width) if width else None))
            before = ""
        return parts, before

    def _check(self) -> None:
        if not any(part.name for part in self._parts):
            raise self._error("names no part. Put each in braces, as in {well}_w{c}.tif")
        for name in filter(_TABLE_COLUMN.fullmatch, self.names):
            raise self._error(
                f"has the part {{{name}}}, but the tables have a column of that name. Give the"
                " part another name, or write {c} for channels, {z} for planes and {t} for time"
                " points"
            )
        for left, right in zip(self._parts, self._parts[1:], strict=False):
            if not right.before and not _can_be_told_apart(left, right):
                raise self._error(
                    f"does not say where {{{left.name}}} ends and {{{right.name}}} begins. Give"
                    f" the number of characters, as in {{{left.name}:2}}"
                )

    def _error(self, fault: str) -> UsageError:
        return UsageError(f'`pattern` "{self.text}" {fault}.')

    def _parser(self, likely: bool) -> parse.Parser:
        pieces, types = [], {}
        for at, part in enumerate(self._parts):
            # A name that comes twice must have the same text, and the same type, both times.
            kind = f"part_{part.name or at}"
            if kind not in types:
                expression = self._required(at) or (self._likely(part) if likely else _ANYTHING)
                types[kind] = parse.with_pattern(expression)(lambda text: text)
            pieces += [_escaped(part.before), f"{{{part.name}:{kind}}}"]
        return parse.compile("".join(pieces) + _escaped(self._ending), types, case_sensitive=True)

    def _required(self, at: int) -> str | None:
        part = self._parts[at]
        glued = next((after for after in self._parts[at + 1 : at + 2] if not after.before), None)
        if part.width:
            return f"{'[0-9]' if part.name in ('t', 'z') else '.'}{{{part.width}}}"
        if part.name in ("t", "z"):
            return _NUMBER
        if not part.name:
            return ".*?"
        if glued and not glued.width:
            # ImageXpress follows a channel's single digit with a code that may begin with digits.
            return {"row": "[A-Za-z]+", "well": _WELL, "c": None if glued.name else "."}.get(
                part.name
            )
        return None

    def _likely(self, part: _Part) -> str:
        """A part after a letter is a number, and only the first free part holds separators."""
        if part.name == "well":
            return _WELL
        last = part.before[-1:]
        if last.isalpha() or part.name == "column":
            return _NUMBER
        free = [name for name in self.names if name not in ("well", "row", "column")]
        return f"[^{re.escape(last)}]+?" if last and [part.name] != free[:1] else _ANYTHING


def as_pattern(text: str | None) -> Pattern | None:
    """Check a caller's `pattern`."""
    return None if text is None else Pattern(text)


def _can_be_told_apart(left: _Part, right: _Part) -> bool:
    if left.width or right.width or left.name in ("row", "well"):
        return True
    if left.name in ("t", "z"):
        return right.name not in ("t", "z")
    return right.name in ("t", "z") or (left.name, right.name) in (("c", ""), ("", "well"))


def _levels(path: Path) -> tuple[str, ...]:
    # Links are not followed, since it is their own names that count.
    return Path(os.path.normpath(path.absolute())).parts


def _escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
