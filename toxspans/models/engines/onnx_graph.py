"""Writes an ONNX file one operator at a time."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

_PAGE_BYTES = 65536


class GraphBuilder:
    """`graph("Add", x, array)` adds a node and returns the name of its output.

    A string input names a value, and any other input is a constant. Large constants are written at
    once to a file beside `path`, which saves memory and avoids protobuf's 2 GB limit.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._data_path = path.with_suffix(".data")
        self._data_path.write_bytes(b"")
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        names = [
            value if isinstance(value, str) else self._add_constant(np.asarray(value))
            for value in inputs
        ]
        output = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _add_constant(self, array: np.ndarray) -> str:
        name = f"constant{len(self._constants)}"
        if array.nbytes < _PAGE_BYTES:
            self._constants.append(numpy_helper.from_array(array, name))
            return name
        with self._data_path.open("ab") as file:
            file.write(bytes(-file.tell() % _PAGE_BYTES))  # Aligned data can be memory-mapped.
            reference = {
                "location": self._data_path.name,
                "offset": file.tell(),
                "length": array.nbytes,
            }
            file.write(np.ascontiguousarray(array).data)
        self._constants.append(
            onnx.TensorProto(
                name=name,
                dims=array.shape,
                data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
                data_location=onnx.TensorProto.EXTERNAL,
                external_data=[
                    onnx.StringStringEntryProto(key=key, value=str(value))
                    for key, value in reference.items()
                ],
            )
        )
        return name

    def save(self, examples: Mapping[str, np.ndarray], outputs: Sequence[str]) -> None:
        """Write the graph, with inputs typed like `examples`, and float32 `outputs`."""
        inputs = [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(example.dtype), [None] * example.ndim
            )
            for name, example in examples.items()
        ]
        results = [
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs
        ]
        graph = helper.make_graph(self._nodes, "toxspans", inputs, results, self._constants)
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), self._path)
