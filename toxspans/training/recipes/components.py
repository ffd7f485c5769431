"""The span models and word models of Burtenshaw and Kestemont (2021), section 3.2."""

from typing import Any

from torch import nn

from toxspans.models.networks.encoder_networks import ENCODER_NETWORKS
from toxspans.models.networks.word_networks import Siamese
from toxspans.models.source import CUSTOM_HEAD_KEY
from toxspans.training.recipes.recipe import FineTuningRecipe
from toxspans.training.recipes.tagger import TokenLabelRecipe
from toxspans.training.recipes.words import WordVectorRecipe


class SpanRecipe(TokenLabelRecipe, FineTuningRecipe):
    """A transformer encoder with a multi-layer token head."""

    HEAD = ""

    def build_network(self) -> Any:
        encoder, method = super().build_network(), self.settings.architecture
        head_config = {"method": method, "base_revision": self.base_revision}
        setattr(encoder.config, CUSTOM_HEAD_KEY, head_config | self.settings.describe_network())
        return ENCODER_NETWORKS[method](encoder)


class BertLstmRecipe(SpanRecipe):
    """An LSTM over the features of a frozen transformer encoder."""

    HAS_LSTM = True

    def get_frozen_modules(self, network: Any) -> list[nn.Module]:
        return [network.base_model]

    def get_frozen_layers(self, network: Any) -> list[nn.Module]:
        return []  # The network has its own feature cache, which all folds share.


class SiameseRecipe(TokenLabelRecipe, WordVectorRecipe):
    """A Siamese LSTM over the word vectors on either side of each word."""

    NETWORK = Siamese
