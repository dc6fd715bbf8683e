"""One run of `model.fit`, with its schedule, validation and checkpoints."""

import logging
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from keras_w3.exporting.tuning import initial_thresholds
from keras_w3.exporting.validator import Validator
from keras_w3.graph.frozen import freeze
from keras_w3.metrics.incomplete import MatchCounts, total
from keras_w3.models.checkpoint import Checkpoint
from keras_w3.network.conversion import with_precision
from keras_w3.network.loss import set_coverage
from keras_w3.network.trainer import compile_trainer, learning_rate_factor
from keras_w3.progress import UNWATCHED, Progress
from keras_w3.settings import (
    DEFAULT_METHOD,
    DEFAULT_MINUTES,
    FIRST_ESTIMATE_STEP,
    SCRATCH,
    Settings,
    Validation,
)
from keras_w3.training.device import Device, SharedLossScale
from keras_w3.training.preparation import TrainingData

logger = logging.getLogger(__name__)


class TrainingRun(keras.callbacks.Callback):
    """Carries a checkpoint forward until the steps or minutes are spent, or the loss diverges."""

    def __init__(
        self,
        network: keras.Model,
        checkpoint: Checkpoint,
        path: Path,
        device: Device,
        data: TrainingData,
        progress: Progress = UNWATCHED,
    ) -> None:
        super().__init__()
        self.checkpoint, self.path = checkpoint, path
        self.data, self._progress = data, progress
        self.state = checkpoint.state
        self.settings = Settings(**self.state.settings)
        self.diverged = self.interrupted = False
        # This holds the maps of the best weights, if they were validated in this run.
        self.best_validator: Validator | None = None
        with device.strategy.scope():
            self.network = with_precision(network, device.precision)
            self.trainer = compile_trainer(
                self.network, self.settings, SharedLossScale, self.state.keeps_norms
            )
        # Variables are matched from the end, as float16 puts its loss scale first and a run may
        # move to another device.
        variables, values = self.trainer.optimizer.variables[::-1], checkpoint.optimiser[::-1]
        for variable, value in zip(variables, values, strict=False):
            variable.assign(value)
        set_coverage(self.trainer, self.state.annotated_share, self.state.outlined_chance)

    @property
    def share_done(self) -> float:
        if self.settings.steps:
            return min(self.state.step / self.settings.steps, 1)
        return min(self.state.seconds / (60 * (self.settings.minutes or DEFAULT_MINUTES)), 1)

    @property
    def _rounds(self) -> int:
        """How often the run is validated. A short one cannot spare the time for all rounds."""
        seconds = 60 * (self.settings.minutes or DEFAULT_MINUTES)
        return int(np.clip(seconds // Validation.min_round_seconds, 1, Validation.rounds))

    @property
    def seconds_left(self) -> float:
        return self.state.seconds * (1 - self.share_done) / self.share_done

    def train(self, dataset: tf.data.Dataset) -> None:
        """Train on `dataset`. After Ctrl-C or SIGTERM, save and raise KeyboardInterrupt."""
        if self.state.start != SCRATCH and self.state.step == 0:
            validator = self._validator()
            if not self.settings.complete:
                # With a mere guess, the first steps would teach that most cells are background.
                self._estimate_coverage(validator)
            # A few sloppy outlines can make a good model worse, so it competes as it is.
            pq = self._keep_if_best(validator)
            logger.info("Before training, validation PQ is %.3f.", pq)
        self._save()
        self._clock = time.monotonic()
        if self.share_done < 1:
            with _deferring_signals(lambda: setattr(self, "interrupted", True)):
                # Training is one endless epoch, which this callback ends.
                self.trainer.fit(
                    dataset, steps_per_epoch=2**62, callbacks=[self], shuffle=False, verbose=0
                )
        if self.interrupted:
            raise KeyboardInterrupt

    def on_train_batch_begin(self, batch: int, logs: dict | None = None) -> None:
        factor = 1 if self.settings.follows_paper else learning_rate_factor(self.share_done)
        self.trainer.optimizer.learning_rate = factor * self.settings.learning_rate

    def on_train_batch_end(self, batch: int, logs: dict) -> None:
        # This is the mean since the last validation, so one bad step shows at once.
        loss = float(logs["loss"])
        rounds_before = int(self.share_done * self._rounds)
        now = time.monotonic()
        self.state.step += 1
        self.state.seconds += now - self._clock
        self._clock = now
        must_validate = int(self.share_done * self._rounds) > rounds_before
        must_estimate = not self.settings.complete and (
            must_validate
            or (self.state.step == FIRST_ESTIMATE_STEP and self.state.start == SCRATCH)
        )
        must_save = must_validate or must_estimate or now > self._save_due or self.interrupted
        self.diverged = not math.isfinite(loss) or (must_save and not self._weights_are_finite())
        if must_save and not self.diverged:
            if must_validate or must_estimate:
                validator = self._validator()
            if must_estimate:
                self._estimate_coverage(validator)
            if must_validate:
                self._validate(validator, loss)
            self._save()
        if not self.diverged:
            self._report()
        must_stop = self.diverged or self.share_done == 1 or (self.interrupted and must_save)
        self.trainer.stop_training = must_stop

    def _report(self) -> None:
        try:
            self._progress.report(self.share_done, self.seconds_left)
        except Exception:  # The fit was cancelled, or the caller's listener failed.
            if self._weights_are_finite():
                self._save()
            raise

    def _validator(self) -> Validator:
        return Validator(freeze(self.network), self.data.validation, self.data.scale)

    def _estimate_coverage(self, validator: Validator) -> None:
        coverage = validator.coverage_of(self.data.training, self.data.survey)
        self.state.annotated_share, self.state.outlined_chance = coverage.share, coverage.chance
        set_coverage(self.trainer, self.state.annotated_share, self.state.outlined_chance)

    def _keep_if_best(self, validator: Validator) -> float:
        """Keep the present weights unless clearly worse, and return their validation PQ."""
        tally = total(validator.counts(DEFAULT_METHOD, initial_thresholds(DEFAULT_METHOD)))
        state, pq = self.state, tally.pq(validator.chance)
        if state.best_tally:
            # A worse network takes more cells for missing, and would be excused more false ones.
            state.best_pq = MatchCounts(*state.best_tally).pq(validator.chance)
        if pq >= state.best_pq:
            state.best_pq, state.best_tally = pq, list(tally)
        # Later weights are nearly always better, so only a clear loss speaks against them.
        is_as_good = pq >= state.best_pq - (0 if self.settings.complete else tally.noise)
        # Outlines that were accepted from a model would always favour that model.
        if is_as_good or any(sample.follows_model for sample in self.data.validation):
            state.best_step, self.checkpoint.best_weights = state.step, self.network.get_weights()
            self.best_validator = validator
        return pq

    def _validate(self, validator: Validator, loss: float) -> None:
        state, pq = self.state, self._keep_if_best(validator)
        state.history.append({"step": state.step, "seconds": state.seconds, "loss": loss, "pq": pq})
        self.trainer.reset_metrics()
        logger.info(
            "%3d%%  step %d  loss %.3f  validation PQ %.3f  %d:%02d left",
            100 * self.share_done,
            state.step,
            loss,
            pq,
            *divmod(self.seconds_left, 60),
        )

    def _weights_are_finite(self) -> bool:
        return all(np.isfinite(weights).all() for weights in self.network.get_weights())

    def _save(self) -> None:
        self.checkpoint.weights = self.network.get_weights()
        self.checkpoint.optimiser = [each.numpy() for each in self.trainer.optimizer.variables]
        if self.state.best_pq < 0:
            self.state.best_step = self.state.step
            self.checkpoint.best_weights = self.checkpoint.weights
        started = time.monotonic()
        self.checkpoint.write(self.path)
        pause = (time.monotonic() - started) / Validation.max_checkpoint_time_share
        self._save_due = started + max(pause, Validation.checkpoint_seconds)


@contextmanager
def _deferring_signals(notify: Callable[[], None]) -> Iterator[None]:
    """Let the step in progress finish, so that weights, optimiser and step count agree."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    previous = {number: signal.signal(number, lambda *_: notify()) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
