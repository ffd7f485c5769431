"""The BERT-family architectures and configurations that the ONNX graph implements exactly."""

from dataclasses import dataclass
from typing import NamedTuple

from toxspans.models.source import ModelMetadata


class Family(NamedTuple):
    """The parameter names of one transformers `model_type`."""

    encoder_prefix: str
    layer_prefix: str
    """A format string that takes the layer's index."""
    layer_modules: str
    """Space-separated module names, in the order of the fields of `bert_weights.Layer`."""
    pooler: str
    pooler_operator: str
    """The ONNX operator of the pooler's activation."""
    output: str


_BERT_LAYER = (
    "encoder.layer.{}.",
    "attention.self.query attention.self.key attention.self.value attention.output.dense "
    "attention.output.LayerNorm intermediate.dense output.dense output.LayerNorm",
)
_DISTILBERT_LAYER = (
    "transformer.layer.{}.",
    "attention.q_lin attention.k_lin attention.v_lin attention.out_lin "
    "sa_layer_norm ffn.lin1 ffn.lin2 output_layer_norm",
)
_ALBERT_LAYER = (
    "encoder.albert_layer_groups.0.albert_layers.0.",
    "attention.query attention.key attention.value attention.dense "
    "attention.LayerNorm ffn ffn_output full_layer_layer_norm",
)
_ROBERTA = Family("roberta.", *_BERT_LAYER, "classifier.dense", "Tanh", "classifier.out_proj")
FAMILIES = {
    "bert": Family("bert.", *_BERT_LAYER, "bert.pooler.dense", "Tanh", "classifier"),
    "albert": Family("albert.", *_ALBERT_LAYER, "albert.pooler", "Tanh", "classifier"),
    "electra": Family("electra.", *_BERT_LAYER, "classifier.dense", "Gelu", "classifier.out_proj"),
    "distilbert": Family("distilbert.", *_DISTILBERT_LAYER, "pre_classifier", "Relu", "classifier"),
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
    "camembert": _ROBERTA,
}

_GELU_APPROXIMATIONS = {
    "gelu": "none",
    "gelu_python": "none",
    "gelu_new": "tanh",
    "gelu_pytorch_tanh": "tanh",
}
# Any other value of these keys changes the forward pass. A missing key has the listed value.
_REQUIRED_VALUES = {
    "position_embedding_type": "absolute",
    "is_decoder": False,
    "is_causal": False,
    "add_cross_attention": False,
    "num_hidden_groups": 1,
    "inner_group_num": 1,
    "quantization_config": None,
}


@dataclass(frozen=True, kw_only=True)
class BertConfig:
    """The hyperparameters of a supported model, under the same names for every family."""

    family: Family
    embedding_size: int
    embedding_projection: str | None
    """The module that maps `embedding_size` to `hidden_size`, if there is one."""
    hidden_size: int
    intermediate_size: int
    layer_count: int
    head_count: int
    vocabulary_size: int
    position_count: int
    first_position: int
    token_type_count: int
    label_count: int
    epsilon: float
    gelu_approximation: str


def parse_bert_config(model: ModelMetadata) -> BertConfig | None:
    """Return the hyperparameters of `model`, or None if the graph does not implement it exactly."""
    config = model.config
    model_type = str(config.get("model_type"))
    family = FAMILIES.get(model_type)
    if family is None or model.method not in (None, "tagger", "span"):
        return None
    if any(config.get(key, value) != value for key, value in _REQUIRED_VALUES.items()):
        return None
    try:
        if model_type == "distilbert":
            config = config | {
                "hidden_size": config.get("hidden_size") or config["dim"],
                "num_hidden_layers": config.get("num_hidden_layers") or config["n_layers"],
                "num_attention_heads": config.get("num_attention_heads") or config["n_heads"],
                "intermediate_size": config["hidden_dim"],
                "hidden_act": config["activation"],
                "type_vocab_size": 0,
                "layer_norm_eps": 1e-12,
            }
        embedding_size, projection = config["hidden_size"], None
        if model_type == "albert":
            embedding_size = config["embedding_size"]
            projection = "encoder.embedding_hidden_mapping_in"
        elif model_type == "electra" and config["embedding_size"] != embedding_size:
            embedding_size, projection = config["embedding_size"], "embeddings_project"
        return BertConfig(
            family=family,
            embedding_size=embedding_size,
            embedding_projection=projection,
            hidden_size=config["hidden_size"],
            intermediate_size=config["intermediate_size"],
            layer_count=config["num_hidden_layers"],
            head_count=config["num_attention_heads"],
            vocabulary_size=config["vocab_size"],
            position_count=config["max_position_embeddings"],
            # RoBERTa's position ids start after the id of the padding token.
            first_position=config.get("pad_token_id", 1) + 1 if family is _ROBERTA else 0,
            token_type_count=config["type_vocab_size"],
            label_count=len(config.get("id2label") or ()) or 2,
            epsilon=config.get("layer_norm_eps", 1e-12),
            gelu_approximation=_GELU_APPROXIMATIONS[config["hidden_act"]],
        )
    except KeyError, TypeError:
        # The activation is not GELU, or the config relies on a default that transformers defines.
        return None
