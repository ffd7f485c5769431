"""The built-in model's data, fetched from a mirror of invented files in each source's layout."""

import functools
import http.server
import io
import json
import shutil
import threading
import zipfile

import pandas as pd
import pyarrow.parquet as pq
import pytest

from toxspans.cli import main
from toxspans.datasets.abuse_sources import SOURCES, fetch_built_in_data
from toxspans.errors import ToxspansError
from toxspans.storage.location import Location


def make_cad_archive():
    rows = {
        "train": '1\t"a [linebreak] b\tPersonDirectedAbuse,IdentityDirectedAbuse\n2\t\tNeutral',
        "dev": "3\tnull\tCounterSpeech",
        "test": "4\tc\tAffiliationDirectedAbuse",
    }
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for split, lines in rows.items():
            archive.writestr(f"data/cad_v1_1_{split}.tsv", f"id\ttext\tlabels\n{lines}\n")
    return buffer.getvalue()


def make_convabuse_csv(text, *ratings):
    labels = "is_abuse.1", "is_abuse.-2", "racist", "sex_harassment"
    row = {"user": text}
    for rater in range(8):
        cells = ratings[rater] if rater < len(ratings) else [None] * len(labels)
        row |= {
            f"Annotator{rater + 1}_{label}": cell for label, cell in zip(labels, cells, strict=True)
        }
    return pd.DataFrame([row]).to_csv(index=False)


def make_hatexplain_post(text, labels, rationales):
    annotators = [{"label": label} for label in labels.split()]
    return {"post_tokens": text.split(), "annotators": annotators, "rationales": rationales}


HATEXPLAIN_POSTS = {
    "1": make_hatexplain_post("a bb c d", "hatespeech " * 3, [[1, 1, 0, 1], [1, 1, 1, 1], [0]]),
    "2": make_hatexplain_post("e", "normal " * 3, []),
    "3": make_hatexplain_post("f", "normal offensive hatespeech", []),
}
JIGSAW_LABELS = "toxic,severe_toxic,obscene,threat,insult,identity_hate"
HATEMOJI_HEADER = "text,type,split,label_gold\n"

# For each source, the content of its files in the order of `Source.file_names`.
FILES = {
    "hatecheck": [",functionality,test_case,label_gold\n0,threat_dir_h,A test case. ,hateful\n"],
    "evaluation_olid": ["a tweet \n", "1\n", "second\u2028tweet \n", "0\n", "third \n", "0\n"],
    "raters": [
        "comment_id,comment_text\n1,train text\n2,trial text\n3,test text\n4,train text\n",
        "annotation,comment_id\n0,1\n1,1\n2,2\n3,3\n4,4\n",
        "annotation,type,start,end\n0,Insult,0,5\n0,,6,10\n2,Threat,0,5\n3,Insult,0,4\n",
    ],
    "cad": [make_cad_archive()],
    "convabuse": [
        make_convabuse_csv("a", [0, 1, 1, 0], [1, 0, 0, 0], ["0, 1", "1, 0", "0, 0", "0, 0"]),
        make_convabuse_csv("a", [0, 1, 0, 1], [0, 1, 0, 1]),
        make_convabuse_csv("b", [1, 0, 0, 0]),
    ],
    "davidson": [
        ",count,hate_speech,offensive_language,neither,class,tweet\n0,4,1,2,1,1,a &amp; b\n"
    ],
    "dynahate": [
        "text,label,split\na,hate,train\nb,nothate,dev\na,hate,test\na test case,hate,train\n"
        "A  Tweet,hate,train\nTrial text,hate,train\ntest text!,hate,train\n"
    ],
    "edos": [
        "text,label_sexist,label_vector,split\n"
        "a,sexist,1.1 threats of harm,train\nb,not sexist,none,dev\n"
    ],
    "gab_hate": [
        "ID\tAnnotator\tText\tHate\tHD\tCV\tVO\n"
        "7\t1\ta\t1\t0\t1\t1\n7\t2\ta\t0\t0\t0\t1\n3\t1\tb\t0\t0\t0\t0\n"
    ],
    "goemotions": ["a\t0,1\tx\n", '"""b"""\t1\ty\n', "c\t0\tz\n", "joy\nneutral"],
    "hatemoji_build": [
        HATEMOJI_HEADER + "a 🔪,threateninglanguage,train,1\n",
        HATEMOJI_HEADER + "🌷,none,dev,0\n",
        HATEMOJI_HEADER + "c,derogation,test,1\n",
    ],
    "hatexplain": [json.dumps(HATEXPLAIN_POSTS), '{"train": ["1"], "val": ["2"], "test": []}'],
    "jigsaw_wikipedia": [
        f"id,comment_text,{JIGSAW_LABELS}\nx,a,1,0,0,1,0,1\n",
        "id,comment_text\ny,b\nz,c\n",
        f"id,{JIGSAW_LABELS}\ny,-1,-1,-1,-1,-1,-1\nz,0,0,0,0,0,0\n",
    ],
    "measuring_hate": [
        pd.DataFrame({"text": ["a", "a", "b"], "hate_speech_score": [0.2, 0.2, -1]}).to_parquet()
    ],
    "paradetox": ["toxic\tneutral1\tneutral2\tneutral3\na\tb\tc\t\n"],
    "wiki_context": [
        "id,text,label,api,parent\n1,a,0,0.1,\n",
        "id,text,parent,label,api\n2,b,p,1,0.9\n",
    ],
}

# For each file in abuse/, its columns after `text` and `split`, and its rows.
EXPECTED_TABLES = {
    "evaluation_olid": (
        "toxic",
        [("a tweet", "train", 1), ("second\u2028tweet", "val", 0), ("third", "test", 0)],
    ),
    "cad": (
        "toxic hate insult category",
        [
            ('"a\nb', "train", 1, 1, 1, "IdentityDirectedAbuse,PersonDirectedAbuse"),
            ("null", "dev", 0, 0, 0, "CounterSpeech"),
            ("c", "test", 1, 0, 0, "AffiliationDirectedAbuse"),
        ],
    ),
    "convabuse": ("toxic hate sexual", [("a", "valid", 0.75, 0.25, 0.5), ("b", "test", 0, 0, 0)]),
    "davidson": ("toxic hate category", [("a & b", "all", 0.75, 0.25, "offensive_language")]),
    "dynahate": ("toxic hate", [("a", "train", 1, 1), ("b", "dev", 0, 0)]),
    "edos": (
        "toxic hate threat category",
        [("a", "train", 1, 1, 1, "1.1 threats of harm"), ("b", "dev", 0, 0, 0, "none")],
    ),
    "gab_hate": (
        "toxic hate threat category",
        [("a", "all", 1, 1, 1, "cv,vo"), ("b", "all", 0, 0, 0, "none")],
    ),
    "goemotions": (
        "category",
        [("a", "train", "joy,neutral"), ('"b"', "dev", "neutral"), ("c", "test", "joy")],
    ),
    "hatemoji_build": (
        "toxic hate threat category",
        [
            ("a 🔪", "train", 1, 1, 1, "threateninglanguage"),
            ("🌷", "dev", 0, 0, 0, "none"),
            ("c", "test", 1, 1, 0, "derogation"),
        ],
    ),
    "hatexplain": (
        "toxic hate spans category",
        [
            ("a bb c d", "train", 1, 1, "[[0, 4], [7, 8]]", "hatespeech"),
            ("e", "val", 0, 0, "[]", "normal"),
            ("f", "undecided", 2 / 3, 1 / 3, None, "undecided"),
        ],
    ),
    "jigsaw_wikipedia": (
        "toxic hate insult obscene threat category",
        [
            ("a", "train", 1, 1, 0, 0, 1, "toxic,threat,identity_hate"),
            ("c", "test", 0, 0, 0, 0, 0, "none"),
        ],
    ),
    "measuring_hate": ("toxic hate", [("a", "all", 1, 1), ("b", "all", 0, 0)]),
    "paradetox": (
        "toxic category",
        [("a", "all", 1, "toxic"), ("b", "all", 0, "neutral"), ("c", "all", 0, "neutral")],
    ),
    "wiki_context": (
        "toxic category",
        [("a", "all", 0, "rated_without_context"), ("b", "all", 1, "rated_with_context")],
    ),
}


def write_mirror(directory):
    for name, source in SOURCES.items():
        (directory / name).mkdir(parents=True, exist_ok=True)
        for file_name, content in zip(source.file_names, FILES[name], strict=True):
            encoded = content.encode() if isinstance(content, str) else content
            (directory / name / file_name).write_bytes(encoded)
    return directory


def write_civilann(directory):
    (directory / "civilann").mkdir(parents=True)
    splits = {
        "train": ["Test text", "trial text", "train text"],
        "trial": ["trial text"],
        "test": ["test text"],
    }
    for split, texts in splits.items():
        frame = pd.DataFrame({"spans": "[0]", "text": texts})
        frame.to_csv(directory / f"civilann/tsd_{split}.csv", index=False)
    return Location.parse(directory)


def read_texts(file):
    return pd.read_parquet(file)["text"].tolist()


@pytest.fixture
def mirror_url(tmp_path):
    directory = write_mirror(tmp_path / "mirror")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=directory)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("output")
    mirror = write_mirror(tmp_path_factory.mktemp("mirror"))
    fetch_built_in_data(write_civilann(directory), str(mirror))
    return directory


@pytest.mark.parametrize("name", sorted(SOURCES.keys() - {"hatecheck", "raters"}))
def test_source_is_converted_without_duplicates_or_evaluation_texts(output_directory, name):
    columns, expected_rows = EXPECTED_TABLES[name]
    table = pq.read_table(output_directory / f"abuse/{name}.parquet")
    assert table.column_names == ["text", "split", *columns.split()]
    assert [tuple(row.values()) for row in table.to_pylist()] == expected_rows


def test_hatecheck_is_copied_unchanged(output_directory):
    assert [(output_directory / "hatecheck/test_suite_cases.csv").read_text()] == FILES["hatecheck"]


def test_raters_are_joined_to_train_and_trial_rows(output_directory):
    spans = [{"start": 0, "end": 5, "type": "Insult"}, {"start": 6, "end": 10, "type": None}]
    threat = {"start": 0, "end": 5, "type": "Threat"}
    assert pq.read_table(output_directory / "civilann/raters.parquet").to_pylist() == [
        {"split": "train", "row": 2, "text": "train text", "raters": [spans, []]},
        {"split": "trial", "row": 0, "text": "trial text", "raters": [[threat]]},
    ]


def test_downloads_are_reused_and_can_serve_as_a_mirror(tmp_path, mirror_url):
    output = write_civilann(tmp_path / "first")
    row_counts = fetch_built_in_data(output, mirror_url)
    assert len(row_counts) == len(SOURCES)
    shutil.rmtree(tmp_path / "mirror")
    assert fetch_built_in_data(output, mirror_url) == row_counts
    assert (
        fetch_built_in_data(write_civilann(tmp_path / "second"), f"{output}/downloads")
        == row_counts
    )


def test_rerun_retries_missing_and_invalid_sources(tmp_path, mirror_url):
    output = write_civilann(tmp_path / "output")
    shutil.rmtree(tmp_path / "mirror/hatecheck")
    for name in ("cad", "edos", "hatexplain", "measuring_hate"):
        (tmp_path / "mirror" / name / SOURCES[name].file_names[0]).write_text("<p>Sign in</p>")
    message = r"^cannot get hatecheck, cad, edos, hatexplain, measuring_hate \(.*404.* retries$"
    with pytest.raises(ToxspansError, match=message):
        fetch_built_in_data(output, mirror_url)
    assert read_texts(f"{output}/abuse/wiki_context.parquet") == ["a", "b"]

    write_mirror(tmp_path / "mirror")
    assert len(fetch_built_in_data(output, mirror_url)) == len(SOURCES)
    assert read_texts(f"{output}/abuse/dynahate.parquet") == [
        "a",
        "b",
    ]  # No HateCheck case remains.


def test_fetch_data_adds_built_in_data_only_on_request(tmp_path, mirror_url, capsys):
    output, civilcom = tmp_path / "output", tmp_path / "civilcom.csv"
    pd.DataFrame(
        {"text": [f"comment {index}" for index in range(20)], "target": [0, 1] * 10}
    ).to_csv(civilcom)
    civilann = write_civilann(tmp_path / "source") / "civilann"
    command = [
        "fetch-data",
        f"--civilann={civilann}",
        f"--civilcom={civilcom}",
        f"--output={output}",
    ]
    command += ["--train-size=4", "--dev-size=4", "--test-size=4"]
    assert main([*command, f"--mirror={mirror_url}"]) == 2
    assert "without --built-in" in capsys.readouterr().err
    assert main(command) == 0
    assert not (output / "downloads").exists()

    # The new flags reuse the samples, so they need no --overwrite.
    command += ["--built-in", f"--mirror={mirror_url}"]
    shutil.rmtree(tmp_path / "mirror/cad")
    assert main(command) == 2
    assert "cannot get cad (" in capsys.readouterr().err
    write_mirror(tmp_path / "mirror")
    assert main(command) == 0
    assert "abuse/cad.parquet" in capsys.readouterr().out
