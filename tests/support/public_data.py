"""A tiny data directory in the layout that `fetch-data --built-in` writes."""

import pandas as pd

from tests.support import tiny_models


def write_public_data(directory):
    """Write the files, and return the texts of CivilAnn's trial and test splits."""
    comments = tiny_models.generate_comments(700)
    for name in ("civilann", "civilcom", "abuse"):
        (directory / name).mkdir(parents=True)
    rated = [(text, offsets) for text, offsets in comments[:300] if offsets]
    raters = [
        {
            "split": "train",
            "text": text,
            "raters": [[{"start": offsets[0], "end": offsets[-1] + 1, "type": "Insult"}]] * 3,
        }
        for text, offsets in rated
    ]
    pd.DataFrame(raters).to_parquet(directory / "civilann/raters.parquet")
    evaluation_texts = [text for text, _ in comments[300:310]]
    for split in ("trial", "test"):
        frame = pd.DataFrame({"spans": "[]", "text": evaluation_texts})
        frame.to_csv(directory / f"civilann/tsd_{split}.csv", index=False)
    scores = pd.DataFrame(
        [(text, float(bool(offsets))) for text, offsets in comments[300:]],
        columns=["comment_text", "target"],
    )
    scores[:250].to_parquet(directory / "civilcom/train.parquet")
    scores[250:350].to_parquet(directory / "civilcom/dev.parquet")
    hate = pd.DataFrame({"text": scores["comment_text"][340:], "split": "train", "hate": 0.0})
    hate.to_parquet(directory / "abuse/dynahate.parquet")
    return evaluation_texts
