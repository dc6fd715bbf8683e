"""Checking a SavedModel's operations before it is loaded, since it is a program."""

import struct
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from ai_edge_litert import schema_py_generated as schema
from google.protobuf.message import DecodeError
from tensorflow.core.framework.function_pb2 import FunctionDef
from tensorflow.core.framework.node_def_pb2 import NodeDef
from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef, SignatureDef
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
# A LiteRT model could otherwise call any operation of TensorFlow's.
EIGHT_BIT_OPERATIONS = frozenset(
    {"ADD", "CONCATENATION", "CONV_2D", "DEPTH_TO_SPACE", "DEQUANTIZE", "MAX_POOL_2D", "QUANTIZE"}
)


def read_vetted(path: Path) -> MetaGraphDef:
    """Return the graph in that saved_model.pb, unless it holds operations that we never export."""
    try:
        model = SavedModel.FromString(path.read_bytes())
        first = model.meta_graphs[0]
    except (DecodeError, IndexError) as error:
        raise damaged(path) from error
    _refuse(path, set(_foreign_operations(model)))
    return first


def vet_litert(path: Path, model: bytes) -> None:
    """Raise UsageError if the LiteRT `model` holds operations that we never export."""
    names = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
    try:
        stored = schema.Model.GetRootAs(model)
        codes = [stored.OperatorCodes(index) for index in range(stored.OperatorCodesLength())]
        # LiteRT takes the higher of an operation's old and new code.
        used = {max(each.BuiltinCode(), each.DeprecatedBuiltinCode()) for each in codes}
    except (struct.error, TypeError) as error:
        raise damaged(path) from error
    _refuse(path, {names.get(code, str(code)) for code in used} - EIGHT_BIT_OPERATIONS)


def called_functions(
    nodes: Iterable[NodeDef], library: Mapping[str, FunctionDef]
) -> dict[str, FunctionDef]:
    """Return the functions of `library` to which `nodes` lead, directly or through others."""
    pending, reached = list(nodes), dict[str, FunctionDef]()
    while pending:
        node = pending.pop()
        names = {f.name for value in node.attr.values() for f in (value.func, *value.list.func)}
        for name in (names & library.keys()) - reached.keys():
            reached[name] = library[name]
            pending += library[name].node_def
    return reached


def _refuse(path: Path, foreign: set[str]) -> None:
    if foreign:
        raise UsageError(
            f"{path}: holds operations that keras-w3 never exports ({', '.join(sorted(foreign))}),"
            " and was not run. Ask its maker for a model as `fit` or `export` wrote it."
        )


def _foreign_operations(model: SavedModel) -> Iterator[str]:
    for graph in model.meta_graphs:
        library = {each.signature.name: each for each in graph.graph_def.library.function}
        nodes = [*graph.graph_def.node, *_nodes_of(library.values())]
        yield from {node.op for node in nodes} - COMPUTING - SAVING
        # A graph that lists no objects is loaded in the old way, which may run any of its nodes.
        if graph.object_graph_def.nodes:
            listed = graph.object_graph_def.concrete_functions or library
            nodes = _nodes_of(library[name] for name in listed if name in library)
            nodes += (
                node for each in graph.signature_def.values() for node in own_nodes(graph, each)
            )
            nodes += _nodes_of(called_functions(nodes, library).values())
        yield from {node.op for node in nodes} & SAVING


def own_nodes(graph: MetaGraphDef, signature: SignatureDef) -> list[NodeDef]:
    """Return the nodes of a signature's inputs and outputs. All its work is in their functions."""
    tensors = [*signature.inputs.values(), *signature.outputs.values()]
    names = {tensor.name.partition(":")[0] for tensor in tensors}
    return [node for node in graph.graph_def.node if node.name in names]


def _nodes_of(functions: Iterable[FunctionDef]) -> list[NodeDef]:
    return [node for function in functions for node in function.node_def]
