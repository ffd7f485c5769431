"""A model that returns one row of logits for a whole text."""

from collections.abc import Sequence

import numpy as np

from toxspans.models.scorer import Scorer


class Classifier(Scorer):
    """A `Scorer` of a sequence classifier, or of the text-level outputs of a joint model."""

    def compute_logits(self, encoded: Sequence[Sequence[int]]) -> np.ndarray:
        """Return the logits of the independent texts in `encoded`, with shape (texts, labels)."""
        return self._stack_first_rows(self.score_texts(encoded))

    def compute_log_odds(self, variants: Sequence[str]) -> np.ndarray:
        """Return the log odds of the selected label for each of the `variants` of one text."""
        logits = self._stack_first_rows(self.score_variants(self.tokenizer.encode(variants)))
        return self.labels.compute_log_odds(logits)

    def _stack_first_rows(self, outputs: list[np.ndarray]) -> np.ndarray:
        first_rows = [logits[0] for logits in outputs]  # A joint model also has a row per token.
        return np.array(first_rows, np.float64).reshape(len(outputs), len(self.labels.names))
