"""Writes a job's output directory without Ray."""

from toxspans.readers.comments import Comment
from toxspans.results.store import Results, make_result_row
from toxspans.storage.location import Location


def write_results(detector, texts, directory):
    """Store the results of `detector` on `texts` in `directory`, and return `directory`."""
    results = Results(Location.parse(directory))
    rows = [
        make_result_row(Comment(str(index), index, "a.csv", detection.text, None), detection)
        for index, detection in enumerate(detector.detect(texts))
    ]
    results.finish(
        {
            "settings": detector.settings,
            "request": {"texts": texts},
            "counts": results.write_part("part-0000000.parquet", rows),
            "answers_any_threshold": detector.answers_any_threshold,
        }
    )
    return directory
