"""Calling a SavedModel's signatures on one image, through a session as TF Serving does.

`tf.saved_model.load` would first rebuild every function in Python, which takes seconds.
"""

import threading
from collections.abc import Callable, Mapping

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike
from tensorflow.core.framework.function_pb2 import FunctionDef
from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef
from tensorflow.python.eager import context

from keras_w3.graph.convolutions import Network, function_name
from keras_w3.runtime.vetting import called_functions, own_nodes


class Signatures:
    """The signatures of `stored`, each prepared when it is first called.

    `replacements` stand in for the convolutions of the networks of those names.
    """

    def __init__(self, stored: MetaGraphDef, replacements: Mapping[str, Network]) -> None:
        self._stored, self._lock = stored, threading.Lock()
        self._functions = {each.signature.name: each for each in stored.graph_def.library.function}
        self._prepared: dict[str, Callable[..., np.ndarray]] = {}
        # TensorFlow can call back into Python only while these and their traced functions exist.
        self._replacements = replacements
        self._traced = [self._replace(*each) for each in replacements.items()]

    def run(self, name: str, **inputs: ArrayLike) -> np.ndarray:
        """Return the signature's output. Neither that nor the inputs have a batch axis."""
        with self._lock:
            if name not in self._prepared:
                self._prepared[name] = self._prepare(name)
        return self._prepared[name](inputs)

    def _replace(self, part: str, network: Network) -> tf.types.experimental.ConcreteFunction:
        traced = tf.function(network, autograph=False).get_concrete_function(
            tf.TensorSpec([None] * 4)
        )
        for name in self._functions:
            if name.startswith(f"__inference_{function_name(part)}_"):
                self._functions[name] = FunctionDef()
                self._functions[name].CopyFrom(traced.function_def)
                self._functions[name].signature.name = name
        return traced

    def _prepare(self, name: str) -> Callable[..., np.ndarray]:
        signature = self._stored.signature_def[name]
        ((_, output),) = signature.outputs.items()
        nodes = own_nodes(self._stored, signature)
        part = tf.compat.v1.GraphDef(node=nodes, versions=self._stored.graph_def.versions)
        part.library.function.extend(called_functions(nodes, self._functions).values())
        # This is a copy of the user's choice of devices and threads, which has no public accessor.
        config = context.context().config
        # Each function is optimised when it is first called, so the session need not do it too.
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        if self._traced:
            _inline_calls(part)
        with tf.Graph().as_default() as graph:
            tf.import_graph_def(part, name="")
        session = tf.compat.v1.Session(graph=graph, config=config)

        def run(inputs: Mapping[str, ArrayLike]) -> np.ndarray:
            feeds = {
                tensor.name: np.asarray(inputs[key])[None]
                for key, tensor in signature.inputs.items()
            }
            try:
                return session.run(output.name, feeds)[0]
            except tf.errors.ResourceExhaustedError as error:
                raise MemoryError("out of memory") from error

        return run


def _inline_calls(graph: tf.compat.v1.GraphDef) -> None:
    """Skip the optimising of functions, which takes seconds and helps only float32 convolutions."""
    for nodes in (graph.node, *(function.node_def for function in graph.library.function)):
        for node in nodes:
            if node.op.endswith("PartitionedCall"):
                node.attr["_lower_as_multi_device_function"].b = True
