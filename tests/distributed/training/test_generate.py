from tests.support import tiny_models
from tests.support.jobs import run_command
from tests.support.training import QUICK_FLAGS, read_sweep_table
from toxspans.datasets.labelled import read_span_rows
from toxspans.models import card
from toxspans.storage.location import Location


def test_generated_comments_are_novel_labelled_and_used_for_training(
    ray_session, base_model, labelled_file, tmp_path
):
    generator, output = tiny_models.save_gpt2(tmp_path / "gpt2"), tmp_path / "out"
    flags = [
        f"--train={labelled_file}",
        f"--base-model={generator}",
        f"--output={output}",
        *QUICK_FLAGS,
    ]
    flags += ["--real=100", "--count=40", "--seeds=1", f"--tagger-model={base_model}"]
    # --epochs applies only to the generator, so the six taggers take few steps.
    flags += ["--epochs=25", "--min-steps=0", "--tagger-learning-rate=2e-3", "--workers=1"]
    run_command("generate-data", *flags)
    directory = Location.parse(output / "seed-0")
    real = read_span_rows(directory / "real.jsonl")
    generated = read_span_rows(directory / "generated.jsonl")
    assert (len(real), len(generated)) == (100, 40)
    assert card.read_card(directory / "generator")["training"]["comments"] == 100
    assert not {row.text for row in real} & {row.text for row in generated}
    span_texts = [
        "".join(text[offset] for offset in sorted(offsets))
        for text, offsets in generated
        if offsets
    ]
    assert sum(text in tiny_models.INSULTS for text in span_texts) > len(span_texts) / 2
    assert (directory / "generated.jsonl").read().count(b"model-labelled") == 40
    assert [(row["comments"], row["data"]) for row in read_sweep_table(output)] == [
        *((size, "real") for size in (40, 60, 100)),
        *((size, "real and generated") for size in (119, 140)),
        (140, "real"),
    ]
