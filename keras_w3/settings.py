"""Every default, once. Lengths are in pixels as the network sees them, after rescaling."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, Self

from keras_w3.arguments import (
    as_axes,
    as_channels,
    as_choice,
    as_flag,
    as_number,
    as_one_channel,
    as_positive,
    as_whole,
    wrong,
)
from keras_w3.errors import UsageError

METHODS = ("watershed", "threshold", "map")
DEFAULT_METHOD = "watershed"
LINKS = ("z,t", "z", "t", "none")
DEFAULT_LINK = "z,t"
MAX_SENSITIVITY = 3.0
MAX_EXPANSION = 500
PRECISIONS = ("auto", "float32", "mixed_float16", "mixed_bfloat16")
SEGMENT_PRECISIONS = ("auto", "float32")
# A model runs in 8 bits only if that lost at most this much PQ on its validation images.
MAX_EIGHT_BIT_COST = 0.005
RECIPES = ("default", "paper")
LOSSES = ("w3", "bwm", "unet", "lovasz")
AUTO = "auto"
SCRATCH = "scratch"
SHIPPED = "the shipped model"
DEFAULT_MINUTES = 10.0
# The rate for random weights would wash out what a model knows, which few outlines cannot restore.
FINE_TUNING_RATE = 7e-4
RESULTS_FOLDER = "w3_results"
INSPECTION_FOLDER = "w3_inspect"
SUGGESTIONS_FOLDER = "w3_suggestions"
DEFAULT_PLACES = 20
EXTRA_OUTPUTS = ("overlay", "table", "rois", "geojson", "probabilities")
DEFAULT_EXTRA_OUTPUTS = ("overlay", "table")

# Of one plane, which is held in memory with its labels.
MAX_PIXELS = 2_000_000_000
# Of one series, counting channels.
MAX_PLANES = 1_000_000
# Training holds every plane in memory, several times over.
MAX_TRAINING_PIXELS = 40_000_000
# The longest side that goes through the network whole. Common cameras' frames fit.
TILE = 2304
# A plane of more pixels than this takes gigabytes itself, so it gets tiles of half the side.
HUGE_PLANE = 100_000_000
MIN_TILE = 32
# Of what goes through a network: the step of the coarsest level in any of them.
SIZE_MULTIPLE = 32
# What lies further away moves none of the shipped network's probabilities by 0.001.
TILE_MARGIN = 160
# Calibrations that are this close come from the same optics.
SAME_PIXEL_SIZE = 1.05
# Of one file of ROIs or GeoJSON, unpacked.
MAX_OUTLINE_BYTES = 250_000_000

# Training images are rescaled just enough to bring the median cell diameter into this range.
DIAMETER_RANGE = (14.0, 26.0)
# Enlarging further would cost much and show the network nothing new.
MAX_SCALE = 3.0
# The network's output `log_diameter` is 0 for this diameter, and reliable between the next two.
UNIT_DIAMETER = 24.0
MEASURABLE_DIAMETERS = (6.0, 70.0)
# An image is left as it is if its estimated cell diameter lies in the first range. Any other is
# rescaled to the nearer end of the second, where resampled cells are outlined best.
USUAL_DIAMETERS, RESCALED_DIAMETERS = (14.0, 48.0), (18.0, 32.0)
# The diameter is estimated on the middle of a plane, which has at most this side.
SIZING_SIDE = 2304
# Normalised intensities are clipped at this many times the contrast.
INTENSITY_LIMIT = 8.0
BETA_PER_DIAMETER = 0.75
SIGMA_PER_DIAMETER = 0.15

# Assumed until the network can tell. Too low a guess is soon undone, and too high a one is not.
FIRST_OUTLINED_CHANCE = 0.15
FIRST_ESTIMATE_STEP = 200


# Stands for the value that the chosen recipe gives to a setting.
_BY_RECIPE: Any = None
_RECIPE_VALUES: dict[str, dict[str, Any]] = {
    "default": {
        "learning_rate": 8e-3,
        "batch_size": 4,
        "crop_size": 128,
        "tempered": True,
        "complete": False,
        "depth": True,
    },
    "paper": {
        "learning_rate": 1e-4,
        "batch_size": 1,
        "crop_size": 256,
        "tempered": False,
        "complete": True,
        "depth": False,
    },
}


@dataclass(frozen=True)
class Settings:
    """The settings of a fit, for `make_dataset`. They are the arguments of `fit` of these names.

    What is not given takes the value that `recipe` has for it.

    Examples
    --------
    >>> keras_w3.Settings().batch_size, keras_w3.Settings(recipe="paper").batch_size
    (4, 1)
    """

    minutes: float | None = None
    steps: int | None = None
    seed: int = 0
    complete: bool = _BY_RECIPE
    channel: str | None = None
    axes: str | None = None
    recipe: str = "default"
    loss: str = "w3"
    learning_rate: float = _BY_RECIPE
    batch_size: int = _BY_RECIPE
    crop_size: int = _BY_RECIPE
    precision: str = "auto"
    beta: float | None = None
    sigma: float | None = None
    k: int = 2
    tempered: bool = _BY_RECIPE
    depth: bool = _BY_RECIPE
    touching_contrast: bool = True

    @property
    def follows_paper(self) -> bool:
        return self.recipe == "paper"

    @property
    def augmentation(self) -> "Augmentation":
        limits = _PAPER_AUGMENTATION if self.follows_paper else {}
        return Augmentation(**limits, touching_contrast=float(self.touching_contrast))

    def __post_init__(self) -> None:
        recipe = _RECIPE_VALUES[as_choice("recipe", self.recipe, RECIPES)]
        vars(self).update({name: recipe[name] for name in recipe if getattr(self, name) is None})
        _check(self, as_positive, "minutes", "learning_rate", "beta", "sigma")
        _check(self, as_whole, "steps", "batch_size", "crop_size", "k")
        _check(self, as_flag, "complete", "tempered", "depth", "touching_contrast")
        vars(self).update(
            seed=as_whole("seed", self.seed, 0, 2**31 - 1),
            loss=as_choice("loss", self.loss, LOSSES),
            precision=as_choice("precision", self.precision, PRECISIONS),
            channel=as_channels(self.channel),
            axes=as_axes(self.axes),
        )
        if self.minutes is not None and self.steps is not None:
            raise UsageError("Give `minutes` or `steps`, not both.")
        if self.crop_size < 32 or self.crop_size % 16:
            raise wrong("crop_size", "32, 48, 64 and so on", self.crop_size)


@dataclass(frozen=True)
class SegmentOptions:
    """How a model is applied to an image. They are the arguments of `Model.segment`."""

    method: str = DEFAULT_METHOD
    # A number, or None for "auto", once it is checked.
    diameter: Any = None
    flips: bool = False
    tile: int | None = None
    sensitivity: float = 0.0
    # A channel's name or number as text, once it is checked.
    nuclei: Any = None
    expand: float | None = None
    link: str = DEFAULT_LINK
    z_step: float | None = None
    min_area: float | None = None
    max_area: float | None = None
    drop_edge: bool = False
    precision: str = AUTO

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Self:
        """Pick the options out of a function's `arguments`, which have the same names."""
        return cls(**{each.name: arguments[each.name] for each in fields(cls)})

    @property
    def has_nuclei(self) -> bool:
        return self.nuclei is not None or self.expand is not None

    def linked_axes(self, axes: str) -> str:
        """Return "zt", "z", "t" or "": those of an image's `axes` along which cells are linked."""
        return "".join(axis for axis in "zt" if axis.upper() in axes and axis in self.link)

    def __post_init__(self) -> None:
        as_choice("method", self.method, METHODS)
        as_choice("precision", self.precision, SEGMENT_PRECISIONS)
        link = self.link.lower().replace(" ", "") if isinstance(self.link, str) else self.link
        vars(self)["link"] = as_choice("link", DEFAULT_LINK if link == "t,z" else link, LINKS)
        if isinstance(self.diameter, str) and self.diameter == AUTO:
            vars(self)["diameter"] = None
        _check(self, as_positive, "diameter", "z_step", "max_area")
        _check(self, as_flag, "flips", "drop_edge")
        _check(self, partial(as_whole, least=MIN_TILE), "tile")
        _check(
            self, partial(as_number, least=-MAX_SENSITIVITY, most=MAX_SENSITIVITY), "sensitivity"
        )
        _check(self, partial(as_number, least=0, most=MAX_EXPANSION), "expand")
        _check(self, partial(as_number, least=0, most=self.max_area or MAX_PIXELS), "min_area")
        _check(self, as_one_channel, "nuclei")


def _check(options: object, check: Callable[[str, Any], object], *names: str) -> None:
    """Replace these fields of a frozen dataclass by their checked values, unless they are None."""
    for name in names:
        if (value := getattr(options, name)) is not None:
            vars(options)[name] = check(name, value)


@dataclass(frozen=True)
class Augmentation:
    """How far training patches depart from the images. Factors apply in both directions."""

    # The rest are only mirrored and turned by quarters, and so stay as sharp as real input.
    warped_share: float = 0.25
    zoom_factor: float = 1.25
    stretch_factor: float = 1.15
    elastic_shift: float = 1.5
    elastic_spacing: float = 32.0
    touching_contrast: float = 1.0
    gamma_factor: float = 1.3
    gain_factor: float = 1.5
    offset: float = 0.05
    noisy_share: float = 0.1
    noise: float = 0.15
    noise_grain: float = 2.0
    spoilt_share: float = 0.12

    def for_brightness(self, brightness: float) -> Self:
        """Lower the noise and the offset for cells that an artefact has dimmed."""
        level = min(2 * brightness, 1)
        return replace(self, offset=level * self.offset, noise=level * self.noise)

    def for_cells(self, count: int) -> Self:
        """A few hundred cells are soon learnt by heart, which costs more than the blur of warps."""
        return replace(self, warped_share=max(self.warped_share, min(500 / count, 0.75)))


_PAPER_AUGMENTATION = {
    "warped_share": 1.0,
    "zoom_factor": 1.0,
    "stretch_factor": 1.0,
    "gain_factor": 1.0,
    "offset": 0.0,
    "noisy_share": 0.0,
    "spoilt_share": 0.0,
}


@dataclass(frozen=True)
class Validation:
    """How much is held out, and how often it is scored."""

    share: float = 0.15
    # With fewer images, the few held out whole would not represent the set, so each gives a strip.
    min_images_to_hold_out_whole: int = 100
    max_images: int = 64
    # Bounds the time that scoring and tuning take.
    max_pixels: int = 4_000_000
    max_pixels_for_other_rules: int = 300_000
    rounds: int = 5
    min_round_seconds: float = 30.0
    checkpoint_seconds: float = 15.0
    # A large network on a slow disk is saved less often.
    max_checkpoint_time_share: float = 0.03


@dataclass(frozen=True)
class FlagLimits:
    """Beyond these an image is flagged. docs/results.md defines the figures."""

    sureness: float = 0.7
    saturated_share: float = 0.5
    # Of the median diameter to the model's usual one, in either direction.
    size_ratio: float = 4.0
    fitted_size_ratio: float = 2.0


_LEVELS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
_AREAS = (0.0, 8.0, 16.0, 24.0, 32.0, 48.0, 64.0, 96.0, 128.0)
_CONFIDENCES = (0.0, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9)

# For each of a rule's thresholds: where tuning starts, and the values that it may take.
type Candidates = dict[str, tuple[float, tuple[float, ...]]]
THRESHOLD_CANDIDATES: dict[str, Candidates] = {
    "watershed": {
        "min_area": (32.0, _AREAS),
        "seed": (0.4, _LEVELS),
        "foreground": (0.6, _LEVELS),
        "confidence": (0.75, _CONFIDENCES),
    },
    "threshold": {"gamma2": (0.4, _LEVELS), "gamma1": (0.6, _LEVELS), "min_area": (32.0, _AREAS)},
    "map": {"min_area": (32.0, _AREAS)},
    "paper_watershed": {"tau1": (0.8, _LEVELS), "tau0": (0.5, _LEVELS)},
}
