import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from toxspans.datasets.probabilities import FoldProbabilities, make_text_key
from toxspans.storage.location import Location


def test_format_1_scores_are_mapped_to_the_current_words(tmp_path):
    text = "big_fool lo~~ser~~ @a-b http://x.org/a,ok"  # Format 1: big_fool, lo, ser, b.
    columns = {
        "comment": pa.array([make_text_key(text), make_text_key("a b")], pa.binary(8)),
        "held_out": [True, False],
        "thousandths": [[900, 100, 300, 500], [1]],
    }
    metadata = {"toxspans": json.dumps({"format_version": 1, "model": {}})}
    pq.write_table(pa.table(columns, metadata=metadata), tmp_path / "fold.parquet")
    probabilities = FoldProbabilities.read(Location.parse(tmp_path / "fold.parquet"))
    assert probabilities.align_scores(text).tolist() == [0.9, 0.9, 0.3, 0]
    assert probabilities.align_scores("a b") is None
    assert probabilities.align_scores("absent") is None


def test_new_files_store_the_offsets_of_their_words(tmp_path):
    file, scores = Location.parse(tmp_path / "fold.parquet"), np.array([0.1, 0.9])
    FoldProbabilities.from_scores({"a lo~~ser": scores, "": np.zeros(0)}, [], {}).write(file)
    probabilities = FoldProbabilities.read(file)
    assert probabilities.offsets[make_text_key("a lo~~ser")].tolist() == [[0, 1], [2, 9]]
    assert probabilities.align_scores("a lo~~ser").tolist() == [0.1, 0.9]
    assert probabilities.align_scores("").tolist() == []
