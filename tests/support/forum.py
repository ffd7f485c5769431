"""A forum's export with edge cases of every type, and a job on it."""

import csv

from tests.support.jobs import run_command

MARKUP = "</script><img src=x onerror=\"document.title='hacked'\"> {data} moron"
TEXTS = {
    "emoji": "😂😂 what an idiot",
    "clean": "thanks for the article",
    "quoted": "> you idiot\nnice day",
    "removed": "[deleted]",
    "tagalog": "Napakatanga mo, bobo ka talaga",
    "link": "https://example.org/a",
    "formula": "=1+1 you idiot",
    "markup": MARKUP,
    "escape": "\x1b]0;title\x07 \x9b \u202e stupid",
    "rich": "<r>nice</r>",
    "whole": "idiot",
    **{f"spam{i}": "you are a moron" for i in range(3)},
    **{f"plain{i}": f"we like the bus {i}" for i in range(60)},
}


def write_export(file, texts):
    """Write `texts`, by id, and one malformed row to the CSV `file`, and return `file`."""
    with file.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream)
        writer.writerow(("id", "body", "link", "votes"))
        for i, (name, text) in enumerate(texts.items()):
            link = "javascript:alert(1)" if name == "markup" else f"https://example.org/{name}"
            writer.writerow((name, text, link, f"00{i}"))
        writer.writerow(("broken", "too few fields"))
    return file


def run_forum_job(model, directory):
    """Run erasure with `model` on `TEXTS` inside `directory`, and return the job's output."""
    flags = [f"--input={write_export(directory / 'in.csv', TEXTS)}", f"--output={directory}/out"]
    run_command("detect", "--method=erasure", *flags, f"--model={model}", "--keep-columns")
    return directory / "out"
