"""Checking a SavedModel's operations before it is loaded, since it is a program."""

from collections.abc import Iterator
from pathlib import Path

from google.protobuf.message import DecodeError
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from keras_w3.errors import UsageError
from keras_w3.models.folder import damaged

# These only compute. They are what any release exports, and their close relatives, to which
# another version of TensorFlow or Keras may turn.
COMPUTING = frozenset(
    """
    Abs Add AddN AddV2 All Any ArgMax ArgMin Assert AvgPool BatchMatMulV2 BiasAdd Bincount Bitcast
    BroadcastTo Cast Ceil ConcatV2 Const Conv2D Conv2DBackpropInput Cumsum DecodePng DepthToSpace
    DepthwiseConv2dNative DivNoNan EncodePng EnsureShape Equal Exp ExpandDims Fill Floor FloorDiv
    FloorMod GatherNd GatherV2 Greater GreaterEqual Identity IdentityN If IsFinite IsNan Less
    LessEqual Log Log1p LogicalAnd LogicalNot LogicalOr MatMul Max MaxPool Maximum Mean Min
    Minimum MirrorPad Mul Neg NoOp NotEqual NthElement OneHot OnesLike Pack Pad PadV2
    PartitionedCall Placeholder Pow Prod Range Rank RealDiv Reciprocal Relu Reshape ResizeBilinear
    ResizeNearestNeighbor ReverseV2 Round Rsqrt ScaleAndTranslate Select SelectV2 Shape ShapeN
    Sigmoid Sign Size Slice Softmax SparseToDense Split SplitV Sqrt Square SquaredDifference
    Squeeze StatefulPartitionedCall StatelessIf StatelessWhile StaticRegexFullMatch StopGradient
    StridedSlice StringJoin Sub Substr Sum Tanh TensorListFromTensor TensorListGetItem
    TensorListReserve TensorListSetItem TensorListStack TensorScatterUpdate Tile TopKV2 Transpose
    Unpack UnravelIndex UnsortedSegmentMin UnsortedSegmentSum UpperBound Where While ZerosLike
    """.split()  # noqa: SIM905
)
# TensorFlow adds these to every SavedModel to save and restore its variables. They touch files, so
# no function that can be called may lead to them.
SAVING = frozenset({"MergeV2Checkpoints", "RestoreV2", "SaveV2", "ShardedFilename"})


def require_harmless(path: Path) -> None:
    """Raise UsageError if the saved_model.pb at `path` holds operations that we never export."""
    try:
        foreign = set(_foreign_operations(SavedModel.FromString(path.read_bytes())))
    except DecodeError as error:
        raise damaged(path) from error
    if foreign:
        raise UsageError(
            f"{path}: holds operations that keras-w3 never exports ({', '.join(sorted(foreign))}),"
            " and was not run. Ask its maker for a model as `fit` or `export` wrote it."
        )


def _foreign_operations(model: SavedModel) -> Iterator[str]:
    for graph in model.meta_graphs:
        functions = {
            each.signature.name: each.node_def for each in graph.graph_def.library.function
        }
        nodes = [*graph.graph_def.node, *(node for each in functions.values() for node in each)]
        yield from {node.op for node in nodes} - COMPUTING - SAVING
        # A graph that lists no functions is loaded in the old way, which may run any of them.
        pending, seen = list(graph.object_graph_def.concrete_functions or functions), set()
        if not graph.object_graph_def.nodes:
            yield from {node.op for node in nodes} & SAVING
        while pending:
            seen.add(name := pending.pop())
            for node in functions.get(name, ()):
                yield from {node.op} & SAVING
                called = (f for value in node.attr.values() for f in (value.func, *value.list.func))
                pending += {function.name for function in called} - seen
