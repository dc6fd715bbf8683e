"""A network made ready for `model.fit`: its losses, optimiser and schedule."""

import math

import keras

from keras_w3.network.loss import attach_losses
from keras_w3.network.optimiser import ConvolutionMuon
from keras_w3.settings import Settings

WARM_UP_SHARE = 0.03


def compile_trainer(
    network: keras.Model, settings: Settings, loss_scale: type = keras.optimizers.LossScaleOptimizer
) -> keras.Model:
    trainer = attach_losses(network, settings)
    optimiser = keras.optimizers.Adam() if settings.follows_paper else ConvolutionMuon(beta_2=0.99)
    if network.layers[-1].compute_dtype == "float16":
        optimiser = loss_scale(optimiser)
    trainer.compile(optimiser, auto_scale_loss=False)
    optimiser.build(trainer.trainable_variables)
    return trainer


def learning_rate_factor(progress: float) -> float:
    """Return the schedule's factor: a short linear warm-up, and then a cosine decay to 0."""
    return min(0.1 + progress / WARM_UP_SHARE, 1) * (1 + math.cos(math.pi * progress)) / 2
