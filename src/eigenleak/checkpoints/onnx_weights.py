"""An ONNX graph's tensors, named and shaped as a PyTorch state dict would hold them."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from eigenleak.errors import InputError

_ROLES = {
    "Gemm": ("weight", "bias"),
    "MatMul": ("weight",),
    "Conv": ("weight", "bias"),
    "BatchNormalization": ("weight", "bias", "running_mean", "running_var"),
    "LayerNormalization": ("weight", "bias"),
    **dict.fromkeys(("LSTM", "GRU", "RNN"), ("weight_ih", "weight_hh", "bias_ih")),
}
_OF_A_RELU_MLP = {
    *("Gemm", "Relu", "Dropout", "Identity", "Cast", "Transpose", "Constant"),
    *("Flatten", "Reshape", "Shape", "Gather", "Squeeze", "Unsqueeze", "Concat"),
}
_ON_THE_OUTPUT = {"Softmax", "LogSoftmax", "Sigmoid"}


class Graph(NamedTuple):
    content: dict[str, Any]
    other_operators: list[str]
    """Those that a ReLU MLP would not have."""


def _tensor(array: np.ndarray) -> torch.Tensor:
    return torch.tensor(array if array.dtype.kind in "fiub" else array.astype(np.float32))


def read_onnx(file: Path) -> Graph:
    try:
        import onnx
    except ImportError:
        raise InputError('ONNX files need an extra. Run: pip install "eigenleak[onnx]"') from None

    model = onnx.load(file, format="protobuf")
    graph = model.graph
    if not graph.output:
        raise ValueError("no graph")
    stored = {tensor.name: tensor for tensor in graph.initializer}
    stored |= {
        node.output[0]: node.attribute[0].t
        for node in graph.node
        if node.op_type == "Constant" and node.attribute[0].HasField("t")
    }
    arrays = {name: onnx.numpy_helper.to_array(tensor) for name, tensor in stored.items()}
    unused, state = set(arrays), {}
    layer_of: dict[str, str] = {}
    origin = {name: name for name in arrays}
    for at, node in enumerate(graph.node):
        if node.op_type in ("Identity", "Cast", "Transpose", "DequantizeLinear") and node.input[0] in arrays:
            array = arrays[node.input[0]]
            arrays[node.output[0]] = array.T if node.op_type == "Transpose" else array
            origin[node.output[0]] = origin[node.input[0]]
            continue
        layer, roles = f"{node.op_type}_{at}", dict(zip(node.input[1:], _ROLES.get(node.op_type, ()), strict=False))
        if node.op_type == "Add" and (product := next((name for name in node.input if name in layer_of), None)):
            layer, roles = layer_of[product], dict.fromkeys(node.input, "bias")
        if node.op_type in ("MatMul", "Add") and roles.keys() & arrays.keys():
            layer_of[node.output[0]] = layer
        by_input = node.op_type in ("Gemm", "MatMul") and not any(a.name == "transB" and a.i for a in node.attribute)
        for name, role in roles.items():
            if name in arrays:
                state[f"{layer}.{role}"] = _tensor(arrays[name].T if by_input and role == "weight" else arrays[name])
                unused.discard(origin[name])
    constants = {name: _tensor(arrays[name]) for name in sorted(unused)}
    notes = [model.doc_string, graph.doc_string, *(entry.value for entry in model.metadata_props)]
    others = {node.op_type for node in graph.node if node.output[0] not in layer_of} - _OF_A_RELU_MLP
    others -= {graph.node[-1].op_type} & _ON_THE_OUTPUT - {node.op_type for node in graph.node[:-1]}
    return Graph({"state_dict": state, "constants": constants, "metadata": notes}, sorted(others))
