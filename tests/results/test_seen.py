from tests.support import forum
from tests.support.exports import read_csv, run_export
from tests.support.jobs import read_rows, run_command
from toxspans.readers.comments import CommentReader, InputSettings
from toxspans.results.seen import UnseenComments
from toxspans.results.store import Results
from toxspans.storage.location import Location


def list_unseen_ids(previous_output, texts, directory):
    settings = InputSettings(input=forum.write_export(directory / "in.csv", texts))
    reader = CommentReader(settings, Location.parse(directory / "out"))
    comments = UnseenComments(reader, Results(Location.parse(previous_output)))
    return [comment.id for comment in comments]


def test_only_new_edited_and_failed_comments_are_unseen(forum_results, tmp_path):
    texts = forum.TEXTS | {"clean": "now you idiot", "again": "you are a moron"}
    assert list_unseen_ids(forum_results, texts, tmp_path) == ["clean", "again", "broken"]


def test_job_with_no_new_comments_records_the_skipped_comments(
    forum_results, model, ray_session, tmp_path
):
    (tmp_path / "old.csv").write_text("id,text\nwhole,idiot\n")
    output = tmp_path / "out"
    command = ["detect", "--method=lime", f"--model={model}"]
    command += [f"--input={tmp_path}/old.csv", f"--output={output}"]
    assert "1 left out as seen" in run_command(*command, f"--skip-seen={forum_results}").stdout
    assert read_rows(output) == []
    texts = {"whole": "idiot", "other": "idiot"}
    assert list_unseen_ids(output, texts, tmp_path) == ["other", "broken"]
    assert read_csv(run_export(output, tmp_path / "empty.csv", "--top=5")) == []
    run_command(*command, status=2)  # Without --skip-seen, it is a different request.
