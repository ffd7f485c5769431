import json

import pandas as pd
import pytest

from toxspans import ToxspansError
from toxspans.storage.location import Location
from toxspans.training.ensemble.raters import read_unanimous_texts
from toxspans.training.settings import DataSettings

SPAN = {"start": 0, "end": 3}
RATINGS = pd.DataFrame(
    [
        ("unanimous", [[SPAN], [SPAN, SPAN]]),
        ("overlong span", [[SPAN], [{"start": 0, "end": 999}]]),
        ("span outside the text", [[SPAN], [{"start": 900, "end": 999}]]),
        ("split vote", [[SPAN], []]),
        ("split vote", [[SPAN], [SPAN]]),
        ("unrated", []),
    ],
    columns=["text", "raters"],
)


@pytest.mark.parametrize("name", ["raters.parquet", "raters.jsonl", "raters.csv"])
def test_texts_are_selected_if_every_rater_marked_a_span(tmp_path, name):
    RATINGS.to_parquet(tmp_path / "raters.parquet")
    RATINGS.to_json(tmp_path / "raters.jsonl", orient="records", lines=True)
    RATINGS.assign(raters=RATINGS["raters"].map(json.dumps)).to_csv(tmp_path / "raters.csv")
    texts = read_unanimous_texts(Location.parse(tmp_path / name), DataSettings())
    assert texts == {"unanimous", "overlong span"}


def test_invalid_row_is_rejected_or_skipped(tmp_path, capsys):
    file = Location.parse(tmp_path / "raters.csv")
    file.write(b'text,raters\nvalid,"[[[0, 1]]]"\ninvalid,3\n')
    with pytest.raises(ToxspansError, match="row 1: expected a raters column"):
        read_unanimous_texts(file, DataSettings())
    assert read_unanimous_texts(file, DataSettings(skip_bad_rows=True)) == {"valid"}
    assert "row 1" in capsys.readouterr().err
