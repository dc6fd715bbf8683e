"""Grouping files into fields by a pattern, and finding the files that a field lacks."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, product
from pathlib import Path

from keras_w3.errors import UsageError
from keras_w3.io.images.field import Field, FieldFile
from keras_w3.io.layout.names import index_by_name, name_key, with_folders
from keras_w3.io.layout.patterns import AXES, Pattern

NOT_MATCHED = "not matched by the pattern"
# A lone stack counts in even steps if this share of its steps are the shortest.
MIN_SHARE_OF_EVEN_STEPS = 0.75

# A place is a file's time point, plane and channel, as its name gives them.
type _Place = tuple[int, int, str]


@dataclass
class _Group:
    """The files that agree in all `parts`, and in the `folder` above what the pattern describes."""

    folder: Path
    parts: dict[str, str]
    files: dict[_Place, list[Path]] = field(default_factory=dict)
    digits: dict[str, int] = field(default_factory=dict)

    def numbers(self, axis: int) -> set[int]:
        return {int(place[axis]) for place in self.files}

    @property
    def channels(self) -> frozenset[str]:
        return frozenset(place[2] for place in self.files)


def group_fields(paths: Iterable[Path], pattern: Pattern) -> tuple[list[Field], dict[Path, str]]:
    """Return the fields in the order of their files, and the other files, each with the reason."""
    groups: dict[tuple[object, ...], _Group] = {}
    unmatched = {}
    for path in sorted(paths):
        if (values := pattern.match(path)) is None:
            unmatched[path] = NOT_MATCHED
            continue
        folder = pattern.folder_of(path)
        parts = {name: values[name] for name in pattern.names}
        if (key := (folder, *parts.values())) not in groups:
            digits = {axis: len(values.get(axis, "")) for axis in "tz"}
            groups[key] = _Group(folder, parts, digits=digits)
        place = int(values.get("t", 0)), int(values.get("z", 0)), values.get("c", "")
        groups[key].files.setdefault(place, []).append(path)
    if not groups:
        example = f", such as {pattern.ending_of(min(unmatched))}" if unmatched else ""
        raise UsageError(
            f'`pattern` "{pattern.text}" matches none of the files{example}. It must describe the'
            " whole name, and letter case counts."
        )
    found = list(groups.values())
    problems = _problems(found, pattern)
    return list(map(_field, found, _names(found, pattern), problems)), unmatched


def _field(group: _Group, name: str, problem: str | None) -> Field:
    channels = sorted(group.channels, key=_in_natural_order)
    t_at, z_at = ({n: at for at, n in enumerate(sorted(group.numbers(axis)))} for axis in (0, 1))
    files = [
        FieldFile(path, t_at[t], z_at[z], channels.index(c))
        for (t, z, c), paths in group.files.items()
        for path in paths
    ]
    files.sort(key=lambda file: file[1:])
    problem = problem and f"its field {name} {problem}"
    return Field(name, tuple(files), tuple(filter(None, channels)), group.parts, problem)


def _in_natural_order(text: str) -> tuple[list[str | int], str]:
    pieces = re.split(r"([0-9]+)", text.casefold())
    return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)], text


def _names(groups: Sequence[_Group], pattern: Pattern) -> list[str]:
    """Name each field by its parts, or else by the pattern's fixed text or by its folder."""
    fixed = pattern.fixed_name
    own = {
        group.folder / str(at): "_".join(group.parts.values()) or fixed or group.folder.name
        for at, group in enumerate(groups)
    }
    names = list(with_folders(own).values())
    firsts = (group.files[min(group.files)][0] for group in groups)
    index_by_name(zip(map(name_key, names), firsts, strict=True))
    return names


def _problems(groups: Sequence[_Group], pattern: Pattern) -> list[str | None]:
    # Plates in different folders may have different stains. Fields that each have a folder to
    # themselves are compared with each other.
    in_folder = Counter(group.folder for group in groups)
    plates = defaultdict(list)
    for at, group in enumerate(groups):
        plates[group.folder if in_folder[group.folder] > 1 else None].append(at)
    problems: list[str | None] = [None] * len(groups)
    for members in plates.values():
        plate = [groups[at] for at in members]
        channels = _expected_channels(plate)
        usual = [_usual_numbers(plate, axis) for axis in (0, 1)]
        for at in members:
            problems[at] = _duplicate(groups[at]) or _missing(groups[at], channels, usual, pattern)
    return problems


def _expected_channels(plate: Sequence[_Group]) -> set[str]:
    """Return all channels, but for those of stray files that happen to match the pattern."""
    kinds = Counter(group.channels for group in plate)
    ((commonest, _),) = kinds.most_common(1)
    return {channel for kind in kinds if kind & commonest for channel in kind}


def _usual_numbers(plate: Sequence[_Group], axis: int) -> set[int]:
    """Return the time points or planes that a field must have if it has earlier and later ones."""
    if len(plate) > 1:
        counts = Counter(number for group in plate for number in group.numbers(axis))
        # Fields that are imaged in turn may each have times of their own.
        fullest = max((group.numbers(axis) for group in plate), key=len)
        is_shared = 2 * sum(counts[number] > 1 for number in fullest) > len(fullest)
        return fullest if is_shared else set()
    numbers = sorted(plate[0].numbers(axis))
    steps = [later - earlier for earlier, later in pairwise(numbers)]
    if not steps or steps.count(min(steps)) < MIN_SHARE_OF_EVEN_STEPS * len(steps):
        return set()
    even = range(numbers[0], numbers[-1] + 1, min(steps))
    is_even = len(even) < 2 * len(numbers) and all(number in even for number in numbers)
    return set(even) if is_even else set()


def _duplicate(group: _Group) -> str | None:
    for first, second, *_ in (paths for paths in group.files.values() if len(paths) > 1):
        return (
            f"has both {first} and {second} for the same channel, plane and time point. Move one"
            " away, or name the part in which they differ in `pattern`."
        )
    return None


def _missing(
    group: _Group, channels: set[str], usual: Sequence[set[int]], pattern: Pattern
) -> str | None:
    frames, planes = (_with_gaps(group.numbers(axis), usual[axis]) for axis in (0, 1))
    names = sorted(channels | group.channels, key=_in_natural_order)
    count = len(frames) * len(planes) * len(names) - len(group.files)
    if not count:
        return None
    t, z, c = next(place for place in product(frames, planes, names) if place not in group.files)
    texts = str(t).zfill(group.digits["t"]), str(z).zfill(group.digits["z"]), c
    name = pattern.filled(group.parts | dict(zip(AXES, texts, strict=True)))
    more = f" and {count - 1} more" if count > 1 else ""
    return f"lacks the file {name}{more}. Add what is missing, or move the field's files away."


def _with_gaps(own: set[int], usual: set[int]) -> list[int]:
    first, last = min(own), max(own)
    return sorted(own | {number for number in usual if first < number < last})
