"""Muon (Jordan et al. 2024) for convolutions. Keras's own applies it to matrices only."""

import math
from typing import Any

import keras
from keras import KerasTensor, ops

# Adam suits a kernel with fewer input or output channels better, such as the first and the last.
MIN_CHANNELS = 24
# This scales an orthogonal update to about the RMS of an Adam update, so one rate serves both.
UPDATE_SIZE = 0.2
# Applied five times, this quintic brings nearly all singular values close to 1.
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
NEWTON_SCHULZ_STEPS = 5


def orthogonalise(matrix: KerasTensor) -> KerasTensor:
    """Return a tall `matrix` with its singular values set to about 1."""
    # Iterating on the small Gram matrix spares all but two products with the tall one.
    gram = ops.matmul(ops.transpose(matrix), matrix)
    squared_norm = ops.trace(gram) + 1e-20
    gram /= squared_norm
    identity = ops.eye(gram.shape[0])
    transform = identity * ops.rsqrt(squared_norm)
    constant, linear, quadratic = NEWTON_SCHULZ
    for _ in range(NEWTON_SCHULZ_STEPS):
        factor = constant * identity + linear * gram + quadratic * ops.matmul(gram, gram)
        transform = ops.matmul(transform, factor)
        gram = ops.matmul(ops.matmul(factor, gram), factor)
    return ops.matmul(matrix, transform)


@keras.saving.register_keras_serializable("keras_w3")
class ConvolutionMuon(keras.optimizers.Adam):
    """Orthogonalised Nesterov momentum for inner convolution kernels, and Adam for the rest."""

    def __init__(self, kernel_decay: float = 0.1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kernel_decay = kernel_decay

    def update_step(
        self, gradient: KerasTensor, variable: keras.Variable, learning_rate: KerasTensor
    ) -> None:
        if len(variable.shape) != 4 or min(variable.shape[2:]) < MIN_CHANNELS:
            super().update_step(gradient, variable, learning_rate)
            return
        stored = self._momentums[self._get_variable_index(variable)]
        momentum = self.beta_1 * stored + gradient
        self.assign(stored, momentum)
        direction = ops.reshape(gradient + self.beta_1 * momentum, (-1, variable.shape[-1]))
        update = UPDATE_SIZE * math.sqrt(direction.shape[0]) * orthogonalise(direction)
        decay = self.kernel_decay * ops.convert_to_tensor(variable)
        self.assign_sub(variable, learning_rate * (ops.reshape(update, variable.shape) + decay))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "kernel_decay": self.kernel_decay}
