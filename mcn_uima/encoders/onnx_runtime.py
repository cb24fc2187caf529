"""ONNX Runtime sessions, for graphs in ONNX's text syntax."""

import os
from collections.abc import Mapping
from typing import Any

import onnx
from numpy.typing import NDArray

# Its own builds send usage data to Microsoft, unless this is set before it starts.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()  # should the program around us have started it


def session(graph: str, weights: Mapping[str, NDArray[Any]] | None = None) -> Any:
    """Start a session for a graph. It has no thread pool, which would hang a forked process."""
    header = '<ir_version: 9, opset_import: ["" : 20, "com.microsoft" : 1]>'
    model = onnx.parser.parse_model(f"{header} {graph}")
    options, values = onnxruntime.SessionOptions(), {}
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    for name, array in (weights or {}).items():
        # Only a stub goes into the graph, which protobuf would copy twice and limits to 2 GB.
        stub = model.graph.initializer.add(name=name, dims=array.shape, data_location="EXTERNAL")
        stub.data_type = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        stub.external_data.add(key="location", value="memory")
        values[name] = onnxruntime.OrtValue.ortvalue_from_numpy(array)
    if values:
        options.add_external_initializers(list(values), list(values.values()))
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )
