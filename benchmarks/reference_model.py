"""The reference that toxspans' engine is compared with."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from benchmarks.common import MODEL

_BATCH_SIZE = 64


class ReferenceModel:
    """`MODEL` in `dtype`, run by transformers with none of toxspans' code."""

    def __init__(self, dtype: str = "float32") -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(MODEL)
        self._network = AutoModelForSequenceClassification.from_pretrained(
            MODEL, dtype=dtype
        ).eval()

    @torch.inference_mode()
    def predict(self, texts: Sequence[str]) -> np.ndarray:
        """Return each label's probability for each of `texts`, from padded batches."""
        rows = []
        for batch in itertools.batched(map(str, texts), _BATCH_SIZE, strict=False):
            inputs = self.tokenizer(list(batch), padding=True, truncation=True, return_tensors="pt")
            rows.append(self._network(**inputs).logits.float().sigmoid().numpy())
        return np.concatenate(rows)

    def predict_unpadded(self, texts: Sequence[str]) -> np.ndarray:
        """As `predict`, but score each distinct text once, in batches of equal length."""
        distinct = sorted(set(texts))
        lengths = np.array([len(ids) for ids in self.tokenizer(distinct)["input_ids"]])
        scores: dict[str, np.ndarray] = {}
        for length in np.unique(lengths):
            group = [distinct[index] for index in np.flatnonzero(lengths == length)]
            scores.update(zip(group, self.predict(group), strict=True))
        return np.array([scores[text] for text in texts])

    def compute_log_odds(self, texts: Sequence[str]) -> np.ndarray:
        """Return the log-odds of the label `toxic` for each of `texts`."""
        probabilities = self.predict(texts)[:, 0].astype(np.float64)
        return np.asarray(np.log(probabilities / (1 - probabilities)))
