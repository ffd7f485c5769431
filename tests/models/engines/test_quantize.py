import numpy as np
import pytest

from toxspans.models.engines.onnx_engine import create_session
from toxspans.models.engines.onnx_graph import GraphBuilder
from toxspans.models.engines.quantize import compute_weight_scales


@pytest.mark.parametrize("width", [64, 77, 3072])
def test_pairs_of_int8_products_fit_in_int16(tmp_path, width):
    weight = np.random.default_rng(0).uniform(-1, 1, (48, width)).astype(np.float32)
    quantized = np.rint(weight / compute_weight_scales(weight)[:, None]).astype(np.int8)
    assert np.abs(np.add.reduceat(quantized.astype(int), range(0, width, 2), 1)).max() <= 128
    graph, inputs = GraphBuilder(tmp_path / "graph"), np.full((8, width), 255, np.uint8)
    output = graph("Cast", graph("MatMulInteger", "inputs", quantized.T), to=1)
    graph.save({"inputs": inputs}, [output])
    (sums,) = create_session(tmp_path / "graph").run(None, {"inputs": inputs})
    np.testing.assert_array_equal(sums, inputs.astype(int) @ quantized.T)
