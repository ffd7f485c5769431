"""Checks CUDA against float32 on the CPU, and times it against stock LIME and transformers.

It takes about two minutes on an H100, and needs no network once the model is cached.
"""

import argparse
import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
import transformers
from lime.lime_text import LimeTextExplainer

from toxspans import Detection, Detector
from toxspans.evaluation.metrics import collect_offsets, compute_f1
from toxspans.models.classifier import Classifier
from toxspans.models.settings import ModelSettings

_COMPARED_COUNT = 20
_STOCK_LIME_COUNT = 10
_TAGGER_COUNT = 2000


def _time_call(call: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    call()
    torch.cuda.synchronize()
    return time.perf_counter() - start_time


def _get_scores(detections: Sequence[Detection]) -> tuple[np.ndarray, np.ndarray]:
    word_scores = [word.score for detection in detections for word in detection.words or ()]
    return np.array([detection.toxicity for detection in detections]), np.array(word_scores)


def compare_with_cpu(method: str, model: str, texts: Sequence[str]) -> dict[str, float]:
    """Return the errors of `method` on CUDA, against float32 on the CPU."""
    actual, expected = (
        Detector(method, model, device=device, precision=precision, min_toxicity=0).detect(texts)
        for device, precision in (("cuda", None), ("cpu", "float32"))
    )
    toxicity_errors, word_errors = map(
        np.subtract, _get_scores(actual), _get_scores(expected), strict=True
    )
    dice = [
        compute_f1(collect_offsets(left.spans), collect_offsets(right.spans))
        for left, right in zip(actual, expected, strict=True)
    ]
    return {
        "max_toxicity_error": float(np.abs(toxicity_errors).max()),
        "word_rms_error": float(np.sqrt(np.mean(word_errors**2))),
        "span_dice": float(np.mean(dice)),
    }


def time_lime(model: str, texts: Sequence[str]) -> dict[str, float]:
    """Return the seconds of our LIME, and of the lime package in float32 batches of 64."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    network = transformers.AutoModelForSequenceClassification.from_pretrained(model).cuda().eval()

    @torch.inference_mode()
    def predict(variants: Sequence[str]) -> np.ndarray:
        batches = (
            tokenizer(variants[start : start + 64], padding=True, return_tensors="pt").to("cuda")
            for start in range(0, len(variants), 64)
        )
        return torch.cat([network(**batch).logits.sigmoid() for batch in batches]).cpu().numpy()

    detector = Detector("lime", model, device="cuda", raw=True, min_toxicity=0)
    detector.detect("A short text that warms up the kernels.")
    predict(["A short text that warms up the kernels."])
    explain = LimeTextExplainer(random_state=0).explain_instance
    return {
        "toxspans": _time_call(lambda: detector.detect(texts)),
        "stock": _time_call(lambda: [explain(text, predict, labels=(0,)) for text in texts]),
    }


def time_tagger(model: str, texts: list[str]) -> dict[str, float]:
    """Return the comments per second of the built-in tagger, and of a pipeline on `model`."""
    pipeline: Any = transformers.pipeline("token-classification", model, device=0, batch_size=64)
    contenders = {"toxspans": Detector(device="cuda").detect, "pipeline": pipeline}
    for contender in contenders.values():
        contender([text.upper() for text in texts[:100]])
    return {
        name: len(texts) / _time_call(lambda contender=contender: contender(texts))  # type: ignore[misc]
        for name, contender in contenders.items()
    }


def time_tokens(model: str, texts: Sequence[str]) -> dict[str, float]:
    """Return the tokens per second of our engine, and of the bare model at its best batch size."""
    classifier = Classifier(ModelSettings(model=model, device="cuda"))
    encoded = classifier.tokenizer.encode(texts)
    classifier.compute_logits(encoded)
    network = transformers.AutoModel.from_pretrained(model, dtype="float16").cuda().eval()
    rates = []
    for row_count in (256, 1024, 4096):
        ids = torch.randint(1000, 2000, (row_count, 64), device="cuda")
        with torch.inference_mode():
            seconds = min(_time_call(lambda ids=ids: network(ids)) for _ in range(4))  # type: ignore[misc]
        rates.append(ids.numel() / seconds)
    seconds = _time_call(lambda: classifier.compute_logits(encoded))
    return {"toxspans": sum(map(len, encoded)) / seconds, "bare_model": max(rates)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the output of fetch-data")
    parser.add_argument("--model", default="unitary/toxic-bert", help="its name, or a local copy")
    arguments = parser.parse_args()
    model = arguments.model
    toxic = (
        pd.read_csv(arguments.data / "civilann/tsd_test.csv")
        .sample(40, random_state=0)["text"]
        .tolist()
    )
    ordinary = pd.read_parquet(arguments.data / "civilcom/test.parquet")["comment_text"][
        :_TAGGER_COUNT
    ].tolist()
    metrics = {
        "gpu": torch.cuda.get_device_name(),
        "torch": torch.__version__,
        "errors": {
            "lime": compare_with_cpu("lime", model, toxic[:_COMPARED_COUNT]),
            "erasure": compare_with_cpu("erasure", model, toxic[:_COMPARED_COUNT]),
            "tagger": compare_with_cpu("tagger", "built-in", toxic + ordinary[:200]),
        },
        "lime_seconds": time_lime(model, toxic[:_STOCK_LIME_COUNT]),
        "tagger_comments_per_second": time_tagger(model, ordinary),
        "tokens_per_second": time_tokens(model, ordinary),
    }
    content = json.dumps(metrics, indent=1)
    (Path(__file__).parent / "results" / "gpu.json").write_text(content + "\n")
    print(content)


if __name__ == "__main__":
    main()
