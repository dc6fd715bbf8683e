"""Writing a LiteRT model of 8-bit tensors, one operation at a time."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools.flatbuffer_utils import convert_object_to_bytearray

SCHEMA_VERSION = 3


@dataclass(frozen=True)
class Grid:
    """The 256 values of an 8-bit tensor. A stored number n stands for (n - zero) × step."""

    step: float
    zero: int

    @classmethod
    def spanning(cls, lowest: float, highest: float) -> Self:
        """Return the grid over that range, which is widened to hold 0 exactly."""
        lowest, highest = min(lowest, 0), max(highest, 1e-3)
        step = (highest - lowest) / 255
        return cls(step, round(-lowest / step) - 128)


@dataclass(frozen=True)
class Tensor:
    """Images [1, H, W, `channels`] of any size. Without a `grid`, they are float32."""

    index: int
    channels: int
    grid: Grid | None


class ModelWriter:
    """Collects tensors and operations. LiteRT works out the tensors' sizes when it runs them."""

    def __init__(self) -> None:
        self._tensors, self._operators = list[schema.TensorT](), list[schema.OperatorT]()
        # The format reserves buffer 0 for the tensors that hold no constant.
        self._buffers, self._codes = [schema.BufferT()], list[int]()

    def images(self, channels: int, grid: Grid | None = None) -> Tensor:
        tensor = schema.TensorT([1, 1, 1, channels], shapeSignature=[1, -1, -1, channels])
        if grid:
            tensor.type = schema.TensorType.INT8
            tensor.quantization = _quantization(np.array([grid.step]), grid.zero)
        return Tensor(self._add(tensor), channels, grid)

    def constant(self, values: np.ndarray, steps: np.ndarray) -> int:
        """Add whole numbers, which stand for multiples of a step for each index of axis 0."""
        self._buffers.append(schema.BufferT(np.frombuffer(values.tobytes(), np.uint8)))
        kind, buffer = getattr(schema.TensorType, values.dtype.name.upper()), len(self._buffers) - 1
        return self._add(schema.TensorT(values.shape, kind, buffer, None, _quantization(steps, 0)))

    def apply(self, name: str, inputs: list[int], output: Tensor, options: Any = None) -> Tensor:
        """Add the builtin operation of that name, and return its `output`."""
        if (code := getattr(schema.BuiltinOperator, name)) not in self._codes:
            self._codes.append(code)
        operator = schema.OperatorT(self._codes.index(code), inputs, [output.index])
        if options:
            kind = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
            operator.builtinOptionsType, operator.builtinOptions = kind, options
        self._operators.append(operator)
        return output

    def finish(self, given: Tensor, returned: Tensor) -> bytes:
        graph = schema.SubGraphT(self._tensors, [given.index], [returned.index], self._operators)
        codes = [schema.OperatorCodeT(code, builtinCode=code) for code in self._codes]
        model = schema.ModelT(SCHEMA_VERSION, codes, [graph], buffers=self._buffers)
        return bytes(convert_object_to_bytearray(model))

    def _add(self, tensor: schema.TensorT) -> int:
        self._tensors.append(tensor)
        return len(self._tensors) - 1


def _quantization(steps: np.ndarray, zero: int) -> schema.QuantizationParametersT:
    zeros = np.full(len(steps), zero, np.int64)
    return schema.QuantizationParametersT(scale=steps.astype(np.float32), zeroPoint=zeros)
