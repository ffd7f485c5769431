"""Base recipes for networks that have their own word embeddings."""

from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import nn

from toxspans.models.engines.artifact import MAX_TOKENS
from toxspans.models.networks.word_networks import WordNetwork
from toxspans.models.source import CUSTOM_TYPE_PREFIX
from toxspans.models.word_tokenizer import WordTokenizer
from toxspans.storage.location import Location
from toxspans.text.normalization import NormalizedText
from toxspans.training.recipes.recipe import LABEL, Recipe
from toxspans.training.recipes.vectors import embed_words, read_glove
from toxspans.training.settings import TaskSettings
from toxspans.training.splits import Rows


class WordNetworkRecipe(Recipe):
    """Trains a `NETWORK` whose vocabulary is that of `tokenizer`."""

    NETWORK: ClassVar[type[WordNetwork]]
    HAS_LSTM = True
    tokenizer: Any

    def _create_network(self, embedding_size: int, **config: Any) -> Any:
        return self.NETWORK(
            model_type=CUSTOM_TYPE_PREFIX + self.settings.architecture,
            id2label={"0": LABEL},
            pad_token_id=0,
            vocab_size=len(self.tokenizer.vocabulary),
            embedding_size=embedding_size,
            **self.settings.describe_network(),
            **config,
        )

    def get_frozen_modules(self, network: WordNetwork) -> list[nn.Module]:
        return [network.embeddings] if self.settings.training.frozen_layers else []

    def save(self, network: WordNetwork, directory: Path) -> None:
        network.save_pretrained(directory)
        self.tokenizer.save_pretrained(directory)


class WordVectorRecipe(WordNetworkRecipe):
    """Uses spaCy's tokens, and initializes their embeddings with pretrained vectors."""

    max_tokens = MAX_TOKENS

    def __init__(self, settings: TaskSettings, train: Rows) -> None:
        self.tokenizer = WordTokenizer.from_texts(NormalizedText(row.text).text for row in train)
        self._glove_vectors = None
        if path := settings.network.vectors:
            self._glove_vectors = read_glove(Location.parse(path), self.tokenizer.vocabulary)
            settings = replace(settings, training=replace(settings.training, base_model=None))
        super().__init__(settings, train)

    def build_network(self) -> Any:
        vectors = self._glove_vectors
        if vectors is None:
            vectors = embed_words(self.find_base_model(weights=True), self.tokenizer.vocabulary)
        network = self._create_network(vectors.shape[1])
        # A word without a pretrained vector gets a random one of the same scale.
        random_vectors = network.embeddings.weight.data * float(np.nanstd(vectors))
        pretrained = torch.tensor(vectors)
        network.embeddings.weight.data = torch.where(pretrained.isnan(), random_vectors, pretrained)
        return network
