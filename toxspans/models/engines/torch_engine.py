"""Runs any model with PyTorch: on CUDA, in half precision, or if it has no ONNX graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from toxspans.errors import ToxspansError, summarize_error
from toxspans.models.engines.artifact import MAX_TOKENS
from toxspans.models.networks.encoder_networks import ENCODER_NETWORKS
from toxspans.models.networks.word_networks import BiLstm, Siamese
from toxspans.models.source import ModelSource, verify_hub_weights
from toxspans.models.transformers_context import silence_transformers


def load_network(source: ModelSource, precision: str) -> Any:
    """Return the network of `source` on the CPU, in evaluation mode, with the dtype `precision`.

    Raises:
        ToxspansError: The files are invalid, or a parameter is missing.
    """
    if source.custom_network:
        network_class = Siamese if source.is_tagger else BiLstm
        return network_class.load(source).to(getattr(torch, precision))
    if source.method in ENCODER_NETWORKS:
        encoder, missing_keys = load_pretrained_model(source, "", dtype=precision)
        if missing_keys:
            raise ToxspansError(f"the weights of {source.name} lack {missing_keys[0]}")
        network = ENCODER_NETWORKS[source.method](encoder)
        network.load_head(source)
        network.classifier.to(encoder.dtype)
        return network.eval()
    head = "ForTokenClassification" if source.is_tagger else "ForSequenceClassification"
    model, missing_keys = load_pretrained_model(source, head, dtype=precision)
    if missing_keys:
        raise ToxspansError(f"the model is not a trained classifier: it lacks {missing_keys[0]}")
    return model.eval()


def load_pretrained_model(source: ModelSource, head: str, **options: Any) -> tuple[Any, list[str]]:
    """Load a transformers model, without running code from its repository or from the hub.

    Args:
        source: The model.
        head: The suffix of the `AutoModel` class, such as "ForCausalLM", or "" for the encoder.
        options: Keyword arguments of `from_pretrained`.

    Returns:
        The model, and the sorted names of the parameters that its checkpoint lacks.

    Raises:
        ToxspansError: transformers cannot load the files.
    """
    verify_hub_weights(source)
    try:
        with silence_transformers():
            import transformers

            model, report = getattr(transformers, f"AutoModel{head}").from_pretrained(
                source.directory,
                output_loading_info=True,
                trust_remote_code=False,
                use_kernels=False,  # Otherwise train() on CUDA downloads kernels from the hub.
                **options,
            )
    except Exception as error:  # The exception type depends on the format and the architecture.
        raise ToxspansError(
            f"cannot load the model in {source.directory}: {summarize_error(error)}"
        ) from error
    return model, sorted(report["missing_keys"])


def get_token_limit(network: Any, pretrained_tokenizer: Any) -> int:
    """Return the maximum input length of `network` and `pretrained_tokenizer`, in tokens."""
    # RoBERTa's position ids start after the id of the padding token.
    table = getattr(getattr(network.base_model, "embeddings", None), "position_embeddings", None)
    padding_id = getattr(table, "padding_idx", None)
    first_position = 0 if padding_id is None else padding_id + 1
    position_count = getattr(network.config, "max_position_embeddings", -1) - first_position
    limits = position_count, pretrained_tokenizer.model_max_length, MAX_TOKENS
    return int(min(limit for limit in limits if limit > 0))


def has_bfloat16() -> bool:
    """Return whether the CPU has bfloat16 instructions. Without them, float32 is faster."""
    if not hasattr(torch.cpu, "get_capabilities"):  # Older versions of torch lack it.
        return False
    features = torch.cpu.get_capabilities()
    return any(features.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))


class TorchEngine:
    """An `Engine` that runs `network` on `device`, with padded batches."""

    concurrent = False

    def __init__(self, network: Any, device: str) -> None:
        self.batch_tokens = 4096 if device == "cuda" or isinstance(network, BiLstm) else 512
        self._network = network.to(device)
        self._device = device
        if network.config.pad_token_id is None:
            # Decoders classify from the last token that is not padding, so they need a padding id.
            network.config.pad_token_id = getattr(network.config, "eos_token_id", None) or 0

    def compute_logits(
        self, batch: Sequence[Sequence[int]], shape: tuple[int, int]
    ) -> list[np.ndarray]:
        """See `Engine.compute_logits`."""
        ids = np.full(shape, self._network.config.pad_token_id)
        mask = np.zeros_like(ids)
        for index in range(len(ids)):
            row = batch[index % len(batch)]  # A row of only padding would yield NaN.
            ids[index, : len(row)], mask[index, : len(row)] = row, 1
        with torch.inference_mode():
            output = self._network(
                input_ids=torch.from_numpy(ids).to(self._device),
                attention_mask=torch.from_numpy(mask).to(self._device),
            )
        logits = output.logits.float().cpu().numpy().reshape(len(ids), -1, output.logits.shape[-1])
        return [logits[index, : len(row)] for index, row in enumerate(batch)]
