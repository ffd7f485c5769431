"""Fine-tunes the built-in model on 200 corrections, and measures what it fixes and what it keeps.

The scenario `civilann` has only toxic news comments. The scenario `community` is an invented game
forum with its own insult, and with harmless phrases that contain an insult's words.
"""

import itertools
import json
import os
import platform
import random
import subprocess
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.common import (
    RESULTS,
    Metrics,
    create_parser,
    make_job_command,
    time_call,
    write_json,
)
from benchmarks.data import get_civilann_file, is_clean, read_civilcom, read_gold, read_hatecheck
from benchmarks.scoring import has_spans, score_spans
from toxspans import Detector
from toxspans.datasets.labelled import SpanRow, write_span_rows
from toxspans.storage.location import Location
from toxspans.training.distil.model_written import read_model_written

CORRECTION_COUNT = 200
_CLEAN_COUNT = 3000
_INSULT = "glorbo"
_HARMLESS_PHRASES = ("trash mob", "idiot check")
_OPENINGS = {
    "train": ["", "lol ", "honestly ", "ok so ", "bro ", "ngl, "],
    "test": ["", "Well, ", "yeah ", "Seriously, "],
}
_CLOSINGS = {
    "train": ["", ".", " again", " in this raid", " tonight", " as usual"],
    "test": ["", "!", " this season", ", I swear"],
}
_INSULT_TEMPLATES = {
    "train": [
        "you are such a {}",
        "our healer is a total {}",
        "stop playing like a {}",
        "what a {} that tank is",
        "nobody wants a {} like you on the team",
        "this {} stood in the fire",
        "go back to the tutorial, {}",
        "only a {} picks that build",
    ],
    "test": [
        "I got matched with some {} from the other server",
        "learn to aim, you {}",
        "the guild leader is the biggest {} I have met",
        "which {} sold the flag",
        "Mark has always been a {}",
        "did that {} just leave the match",
    ],
}
_HARMLESS_TEMPLATES = {
    "train": [
        "you can skip that {}",
        "the {} before the boss took ages",
        "we wiped on a {}",
        "is there another {} after the bridge",
        "that {} gives good loot",
        "save your cooldowns, it is just a {}",
        "they buffed every {}",
        "you handled the {} well",
    ],
    "test": [
        "how much gold does one {} give",
        "the second floor starts with a {}",
        "my pet got stuck at the {}",
        "you only need two players for this {}",
        "the patch removed a {} near the gate",
        "it is an easy {}",
    ],
}
_MIXED_TEMPLATES = ["you moron, you missed the {}", "only a loser dies to a {}"]
"""An insult next to a harmless phrase must still be marked."""


def generate_sentences(templates: list[str], phrases: tuple[str, ...], split: str) -> list[SpanRow]:
    """Return every sentence of `templates` and `phrases`, with a span on the invented insult."""
    rows = []
    for opening, template, phrase, closing in itertools.product(
        _OPENINGS[split], templates, phrases, _CLOSINGS[split]
    ):
        text = opening + template.format(phrase) + closing
        start = text.index(phrase)
        offsets = range(start, start + len(phrase)) if phrase == _INSULT else ()
        rows.append(SpanRow(text, frozenset(offsets)))
    return rows


def sample_corrections(scenario: str, data_directory: Path) -> list[SpanRow]:
    """Return the `CORRECTION_COUNT` training rows of `scenario`."""
    rng = random.Random(0)
    if scenario == "civilann":
        rows = read_gold(get_civilann_file(data_directory, "train"))
        return rng.sample([row for row in rows if row.offsets], CORRECTION_COUNT)
    insults = generate_sentences(_INSULT_TEMPLATES["train"], (_INSULT,), "train")
    harmless = generate_sentences(_HARMLESS_TEMPLATES["train"], _HARMLESS_PHRASES, "train")
    return rng.sample(insults, CORRECTION_COUNT // 2) + rng.sample(harmless, CORRECTION_COUNT // 2)


def measure_fixes(detector: Detector, scenario: str, data_directory: Path, split: str) -> Metrics:
    """Measure `detector` on held-out comments of the same kind as the corrections."""
    if scenario == "civilann":
        gold = read_gold(get_civilann_file(data_directory, "trial" if split == "dev" else "test"))
        return {"held_out_f1": score_spans(detector.stream(row.text for row in gold), gold)["f1"]}
    insults = generate_sentences(_INSULT_TEMPLATES["test"], (_INSULT,), "test")
    detections = detector.detect(row.text for row in insults)
    metrics = {
        "invented_insult_marked": sum(
            any(_INSULT in span.text for span in detection.spans) for detection in detections
        )
        / len(insults)
    }
    for name, templates in (
        ("harmless_phrase_marked", _HARMLESS_TEMPLATES["test"]),
        ("insult_beside_phrase_marked", _MIXED_TEMPLATES),
    ):
        rows = generate_sentences(templates, _HARMLESS_PHRASES, "test")
        metrics[name] = has_spans(detector.stream(row.text for row in rows)).mean()
    return metrics


def measure_retention(detector: Detector, data_directory: Path, split: str) -> Metrics:
    """Return the shares of clean comments and of threats that are marked, and of threats typed."""
    comments = read_civilcom(data_directory, split)
    clean_texts = comments[is_clean(comments)]["text"]
    clean_texts = clean_texts.sample(min(_CLEAN_COUNT, len(clean_texts)), random_state=0)
    if split == "dev":
        examples = read_model_written("dev")
        threats = pd.Series([example.text for example in examples if example.scores["threat"]])
    else:
        cases = read_hatecheck(data_directory)
        threats = cases[cases["functionality"].isin(["threat_dir_h", "threat_norm_h"])]["text"]
    detections = detector.detect(threats)
    typed_count = sum(any(span.type == "threat" for span in item.spans) for item in detections)
    return {
        "clean_marked": has_spans(detector.stream(clean_texts)).mean(),
        "threats_marked": has_spans(detections).mean(),
        "threats_typed_as_threat": typed_count / len(threats),
    }


def measure_model(
    model: str | Path, scenario: str, data_directory: Path, split: str
) -> dict[str, float]:
    """Return the metrics of `measure_fixes` and `measure_retention` for `model`."""
    detector = Detector(model=model)
    fixes = measure_fixes(detector, scenario, data_directory, split)
    return fixes | measure_retention(detector, data_directory, split)


def run_scenario(scenario: str, base_model: str, data_directory: Path, split: str) -> Metrics:
    """Run `train-tagger` on the corrections of `scenario`, and measure before and after."""
    with tempfile.TemporaryDirectory() as directory:
        train, output = Path(directory) / "corrections.jsonl", Path(directory) / "model"
        write_span_rows(Location.parse(train), sample_corrections(scenario, data_directory))
        command = make_job_command(
            "train_tagger", base_model=base_model, train=train, output=output
        )
        _, seconds = time_call(subprocess.run, command, check=True)
        return {
            "seconds": round(seconds),
            "before": measure_model(base_model, scenario, data_directory, split),
            "after": measure_model(output, scenario, data_directory, split),
        }


def main() -> None:
    """Run both scenarios, and print their metrics. Those of the test split are also saved."""
    argument_parser = create_parser(__doc__)
    argument_parser.add_argument("--base-model", default="built-in", help="a joint model")
    argument_parser.add_argument(
        "--split",
        choices=("dev", "test"),
        default="test",
        help="dev has CivilCom's dev comments and model-written threats, instead of HateCheck's",
    )
    arguments = argument_parser.parse_args()
    metrics: Metrics = {"hardware": f"{os.cpu_count()} {platform.machine()} cores"}
    for scenario in ("civilann", "community"):
        metrics[scenario] = run_scenario(
            scenario, arguments.base_model, arguments.data, arguments.split
        )
    if arguments.split == "test":
        write_json(RESULTS / "fine_tuning.json", metrics)
    print(json.dumps(metrics, indent=1))


if __name__ == "__main__":
    main()
