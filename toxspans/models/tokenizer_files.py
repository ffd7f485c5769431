"""Builds the tokenizers of BERT-family models from their files, without transformers.

transformers takes only the vocabulary and the added tokens from tokenizer.json. The rest of the
pipeline follows from the tokenizer's class and tokenizer_config.json, and can differ from what
tokenizer.json says. This module does the same, so that token ids do not depend on the engine.
"""

import base64
import json
from pathlib import Path
from typing import Any

from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers, processors

TOKENIZER_FILE = "tokenizer.json"

type _Json = dict[str, Any]

_DEFAULT_CLASSES = {
    "bert": "BertTokenizer",
    "distilbert": "BertTokenizer",
    "electra": "BertTokenizer",
    "albert": "AlbertTokenizer",
    "roberta": "RobertaTokenizer",
    "xlm-roberta": "XLMRobertaTokenizer",
    "camembert": "CamembertTokenizer",
}
_BERT_TOKENS = {"cls": "[CLS]", "sep": "[SEP]", "unk": "[UNK]", "pad": "[PAD]", "mask": "[MASK]"}
_ROBERTA_TOKENS = {"cls": "<s>", "sep": "</s>", "unk": "<unk>", "pad": "<pad>", "mask": "<mask>"}
_ALBERT_TOKENS = _BERT_TOKENS | {"unk": "<unk>", "pad": "<pad>"}
_SENTENCEPIECE_TOKENS = {"bos": "<s>", "eos": "</s>"} | _ROBERTA_TOKENS


def read_max_length(directory: Path) -> int | None:
    """Return the `model_max_length` of the tokenizer in `directory`, or None if it has none."""
    config = _read_json(directory / "tokenizer_config.json")
    length = config.get("model_max_length") or config.get("max_len")
    return int(length) if length and length > 0 else None


def build_tokenizer(directory: Path) -> Tokenizer | None:
    """Return the tokenizer of the model in `directory`, or None if only transformers can load it.

    Raises:
        FileNotFoundError: The tokenizer's class is supported, but it has no vocabulary file.
        Exception: A file is invalid. The tokenizers library raises this base class.
    """
    model_config = _read_json(directory / "config.json")
    config = _read_json(directory / "tokenizer_config.json")
    default_class = _DEFAULT_CLASSES.get(str(model_config.get("model_type")))
    if default_class is None or "auto_map" in config:
        return None
    if "added_tokens_decoder" not in config:
        config |= _read_json(directory / "special_tokens_map.json")
    class_name = config.get("tokenizer_class") or model_config.get("tokenizer_class")
    class_name = (class_name or default_class).removesuffix("Fast")
    serialized = _read_json(directory / TOKENIZER_FILE)
    match class_name:
        case "BertTokenizer" | "DistilBertTokenizer" | "ElectraTokenizer":
            tokens = _get_special_tokens(config, _BERT_TOKENS)
            tokenizer = _build_wordpiece(directory, serialized, config, tokens["unk"])
        case "RobertaTokenizer":
            tokens = _get_special_tokens(config, _ROBERTA_TOKENS)
            tokenizer = _build_byte_level_bpe(directory, serialized, config)
        case "AlbertTokenizer" if serialized:
            tokens = _get_special_tokens(config, _ALBERT_TOKENS)
            tokenizer = _build_unigram(serialized, config, 1, _build_albert_normalizers(config))
        case "XLMRobertaTokenizer" | "CamembertTokenizer" if serialized:
            tokens = _get_special_tokens(config, _SENTENCEPIECE_TOKENS)
            pieces = [piece for piece, _ in serialized["model"]["vocab"]]
            unknown_id = pieces.index(tokens["unk"]) if class_name == "CamembertTokenizer" else 3
            tokenizer = _build_unigram(serialized, config, unknown_id, [])
        case "PreTrainedTokenizer" | "TokenizersBackend" if serialized.get("post_processor"):
            return Tokenizer.from_file(str(directory / TOKENIZER_FILE))
        case _:
            return None

    _add_tokens(tokenizer, directory, serialized, config, list(tokens.values()))
    start, end = tokens.get("bos", tokens["cls"]), tokens.get("eos", tokens["sep"])
    token_ids = tokenizer.get_vocab()
    start_entry, end_entry = (start, token_ids[start]), (end, token_ids[end])
    if class_name == "RobertaTokenizer":
        trim_offsets = config.get("trim_offsets", True)
        tokenizer.post_processor = processors.RobertaProcessing(
            end_entry, start_entry, trim_offsets, config.get("add_prefix_space", False)
        )
    else:
        tokenizer.post_processor = processors.BertProcessing(end_entry, start_entry)
    return tokenizer


def _read_json(path: Path) -> _Json:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _require_file(path: Path) -> str:
    if not path.is_file():
        raise FileNotFoundError(f"expected {TOKENIZER_FILE} or {path.name}")
    return str(path)


def _get_special_tokens(config: _Json, defaults: dict[str, str]) -> dict[str, str]:
    tokens = {role: config.get(f"{role}_token") or token for role, token in defaults.items()}
    return {
        role: token["content"] if isinstance(token, dict) else token
        for role, token in tokens.items()
    }


def _build_wordpiece(
    directory: Path, serialized: _Json, config: _Json, unknown_token: str
) -> Tokenizer:
    if serialized:
        vocabulary = serialized["model"]["vocab"]
    else:
        vocabulary = models.WordPiece.read_file(_require_file(directory / "vocab.txt"))
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token=unknown_token))
    tokenizer.normalizer = normalizers.BertNormalizer(
        handle_chinese_chars=config.get("tokenize_chinese_chars", True),
        strip_accents=config.get("strip_accents"),
        lowercase=config.get("do_lower_case", True),
    )
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return tokenizer


def _build_byte_level_bpe(directory: Path, serialized: _Json, config: _Json) -> Tokenizer:
    if serialized:
        vocabulary = serialized["model"]["vocab"]
        merges: list[Any] = [
            tuple(merge.split(" ") if isinstance(merge, str) else merge)
            for merge in serialized["model"]["merges"]
        ]
    else:
        vocabulary, merges = models.BPE.read_file(
            _require_file(directory / "vocab.json"), _require_file(directory / "merges.txt")
        )
    tokenizer = Tokenizer(models.BPE(vocabulary, merges))
    add_prefix_space = config.get("add_prefix_space", False)
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=add_prefix_space)
    return tokenizer


def _build_albert_normalizers(config: _Json) -> list[Any]:
    steps: list[Any] = [normalizers.Replace("``", '"'), normalizers.Replace("''", '"')]
    if not config.get("keep_accents", False):
        steps += [normalizers.NFKD(), normalizers.StripAccents()]
    if config.get("do_lower_case", True):
        steps.append(normalizers.Lowercase())
    return steps


def _build_unigram(
    serialized: _Json, config: _Json, unknown_id: int, normalizer_steps: list[Any]
) -> Tokenizer:
    vocabulary = list(map(tuple, serialized["model"]["vocab"]))
    tokenizer = Tokenizer(models.Unigram(vocabulary, unknown_id, byte_fallback=False))
    stored_normalizer = serialized.get("normalizer") or {}
    character_maps = [
        normalizers.Precompiled(base64.b64decode(step["precompiled_charsmap"]))
        for step in stored_normalizer.get("normalizers", [stored_normalizer])
        if step.get("type") == "Precompiled"
    ]
    tokenizer.normalizer = normalizers.Sequence([*normalizer_steps, *character_maps[:1]])
    prepend_scheme = "always" if config.get("add_prefix_space", True) else "never"
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace(prepend_scheme=prepend_scheme)]
    )
    return tokenizer


def _add_tokens(
    tokenizer: Tokenizer,
    directory: Path,
    serialized: _Json,
    config: _Json,
    special_tokens: list[str],
) -> None:
    """Add the tokens that are outside the vocabulary, in id order, and mark the special ones."""
    extra_tokens = config.get("extra_special_tokens") or config.get("additional_special_tokens")
    if isinstance(extra_tokens, dict):
        extra_tokens = extra_tokens.values()
    special_tokens = special_tokens + [
        token["content"] if isinstance(token, dict) else token for token in extra_tokens or ()
    ]
    if "added_tokens_decoder" in config:
        by_id = {int(key): fields for key, fields in config["added_tokens_decoder"].items()}
    else:
        legacy_ids = _read_json(directory / "added_tokens.json")
        by_id = {token_id: {"content": token} for token, token_id in legacy_ids.items()}
        by_id |= {fields["id"]: fields for fields in serialized.get("added_tokens", ())}
    added_tokens = []
    for _, fields in sorted(by_id.items()):
        arguments = {key: value for key, value in fields.items() if key not in ("id", "__type")}
        if fields["content"] in special_tokens:
            arguments["special"] = True
        added_tokens.append(AddedToken(**arguments))
    tokenizer.add_tokens(added_tokens)
    tokenizer.add_special_tokens(special_tokens)
