import json
import re
import shutil
from dataclasses import asdict

import pyarrow as pa
import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

from tests.support import forum
from tests.support.browser import start_chromium
from tests.support.exports import make_gold_records, read_csv, read_jsonl, run_evaluate, run_export
from tests.support.jobs import read_rows, run_command
from toxspans.decoding.thresholds import Thresholds
from toxspans.readers.comments import Comment
from toxspans.results.store import RESULT_SCHEMA, Results, make_result_row
from toxspans.spans import Detection, Word
from toxspans.storage.location import Location

THRESHOLDS = Thresholds(min_toxicity=0.3, threshold=0.35, relative_threshold=0.75)
WORD_SCORES = {
    "idiot": (0.9, "insult"),
    "idiots": (0.9, "insult"),
    "stupid": (0.8, "insult"),
    "damn": (0.5, "profanity"),
    "clown": (0.2, "insult"),
}


@pytest.fixture(scope="module")
def browser():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver on PATH")
    with start_chromium() as driver:
        yield driver


def get_texts(browser, selector):
    script = (
        "return Array.from(document.querySelectorAll(arguments[0]), (node) => node.textContent)"
    )
    return browser.execute_script(script, selector)


def select_filter(browser, name):
    Select(browser.find_element("id", "filter")).select_by_visible_text(name)


def set_slider(browser, slider_id, value):
    script = "arguments[0].value = arguments[1]; arguments[0].dispatchEvent(new Event('input'))"
    browser.execute_script(script, browser.find_element("id", slider_id), value)


def search_texts(browser, query):
    browser.find_element("id", "search").send_keys(Keys.CONTROL, "a", Keys.NULL, query)
    return get_texts(browser, ".text")


def make_row(text, toxicity=0.9, comment_id="1", **columns):
    """Return a result row whose words have the scores of `WORD_SCORES`, or else 0.01."""
    words = []
    for match in re.finditer(r"\w+", text):
        score, word_type = WORD_SCORES.get(match[0].lower(), (0.01, "insult"))
        words.append(Word(*match.span(), score, type=word_type))
    detection = Detection(text=text, toxicity=toxicity, labels={"toxic": toxicity}, words=words)
    comment = Comment(comment_id, 0, "a.csv", text, None, columns or None)
    return make_result_row(comment, THRESHOLDS.apply(detection, raw=False))


def open_report(browser, directory, rows, gold_records=None, **manifest):
    """Store `rows` as a job's results in `directory`, and open their report."""
    results = Results(Location.parse(directory))
    schema = RESULT_SCHEMA
    if rows[0]["input"]:
        schema = schema.append(pa.field("input", pa.scalar(rows[0]["input"]).type))
    settings = {"method": "tagger", "model": "test", "revision": None, "raw": False}
    counts = results.write_part("part-0000000.parquet", rows, schema)
    manifest |= {"settings": settings | asdict(THRESHOLDS), "answers_any_threshold": True}
    results.finish(manifest | {"counts": counts})
    flags = []
    if gold_records:
        (directory / "gold.json").write_text(json.dumps(gold_records))
        flags.append(f"--gold={directory}/gold.json")
    run_command("report", directory, *flags)
    browser.get((directory / "report.html").as_uri())


def test_report_lists_comments_without_interpreting_markup(forum_results, browser):
    browser.get((forum_results / "report.html").as_uri())
    assert "in a language that the model does not cover1" in get_texts(browser, "#counts tr")
    assert get_texts(browser, "#spans button")[:2] == ["idiot 4", "moron 4"]
    texts = get_texts(browser, ".text")
    assert texts.count("you are a moron") == 1
    assert "3 times" in get_texts(browser, ".badge")
    assert texts[6] == forum.TEXTS["quoted"]
    assert forum.MARKUP in texts
    assert not browser.find_element("id", "skipped-files").is_displayed()
    assert browser.title == "toxspans report"
    assert not get_texts(browser, "img, #comments a:not([href^='https://example.org/'])")
    assert browser.get_log("browser") == []


def test_report_controls_work_by_keyboard(forum_results, browser):
    def press_keys(*keys):
        browser.switch_to.active_element.send_keys(*keys)

    browser.get((forum_results / "report.html").as_uri())
    press_keys(Keys.TAB)
    press_keys(Keys.ENTER)
    press_keys("AN IDIOT")
    assert get_texts(browser, "mark") == ["idiot"]
    press_keys(Keys.BACKSPACE * 8, Keys.TAB)
    press_keys("in a language")
    assert get_texts(browser, ".text") == [forum.TEXTS["tagalog"]]
    press_keys(Keys.HOME, Keys.TAB)
    press_keys("Column: votes")
    assert get_texts(browser, ".text")[0] == "we like the bus 59"
    browser.find_element("id", "show-more").send_keys(Keys.ENTER)
    assert get_texts(browser, "#status") == ["Showing 73 of 73."]
    browser.find_element("id", "min-score").send_keys(Keys.RIGHT * 70)
    assert len(get_texts(browser, ".text")) == 6
    browser.find_element("id", "threshold").send_keys(Keys.END)
    assert get_texts(browser, "mark") == []
    assert browser.get_log("browser") == []


def test_span_types_are_filterable_and_preserved_under_a_new_threshold(browser, tmp_path):
    texts = ["You are an idiot.", "Nice work.", "Oh damn, I missed the bus."]
    directory = tmp_path / "out"
    open_report(browser, directory, [make_row(text) for text in texts])
    assert "with a span of type insult1" in get_texts(browser, "#counts tr")
    select_filter(browser, "Span type: profanity")
    assert get_texts(browser, ".text") == texts[2:]
    rows = read_csv(run_export(directory, tmp_path / "a.csv", "--threshold=0.4"))
    assert [row["types"] for row in rows] == ["insult", "", "profanity"]


def test_gold_may_be_a_reordered_subset_of_the_results(forum_results, browser, tmp_path):
    all_examples = read_jsonl(run_export(forum_results, tmp_path / "all.jsonl", "--format=doccano"))
    (failed_example,) = [example for example in all_examples if example["comment_id"] == "broken"]
    top_examples = read_jsonl(
        run_export(forum_results, tmp_path / "top.jsonl", "--format=doccano", "--top=4")
    )
    top_examples[0]["label"] = []
    examples, gold_file = [failed_example, *top_examples], tmp_path / "gold.jsonl"
    gold_file.write_text("\n".join(map(json.dumps, examples)))
    metrics = run_evaluate(forum_results, gold_file)
    assert (metrics["comments"], metrics["micro_recall"]) == (5, 1)
    assert metrics["f1"] == pytest.approx(4 / 5)

    run_command("report", forum_results, f"--gold={gold_file}", f"--output={tmp_path}/page.html")
    browser.get((tmp_path / "page.html").as_uri())
    gold_texts = {example["text"] for example in examples}
    unmatched_count = sum((row["text"] or "") not in gold_texts for row in read_rows(forum_results))
    assert f"not in the gold file{unmatched_count}" in get_texts(browser, "#counts tr")


def test_report_compares_with_gold_and_with_another_run(forum_results, browser, tmp_path):
    records = make_gold_records(forum_results)
    records[0]["spans"], records[4]["spans"] = [], [[16, 20]]
    (tmp_path / "gold.json").write_text(json.dumps(records))
    page = tmp_path / "page.html"
    run_command("report", forum_results, f"--gold={tmp_path}/gold.json", f"--output={page}")
    browser.get(page.as_uri())
    assert {"hit8", "miss1", "false alarm1"} < set(get_texts(browser, "#counts tr"))
    select_filter(browser, "miss")
    assert get_texts(browser, ".reference") == ["bobo"]
    run_command("report", forum_results, f"--compare={forum_results}", f"--output={page}")
    browser.refresh()
    assert "same9" in get_texts(browser, "#counts tr")


def test_lower_word_threshold_marks_more_words(browser, tmp_path):
    open_report(browser, tmp_path, [make_row("idiot, damn, clown")])
    expected_marks = {0.95: [], 0.36: ["idiot"], 0.34: ["idiot", "damn"], 0.35: ["idiot"]}
    for threshold, expected in (expected_marks | {0.1: ["idiot", "damn", "clown"]}).items():
        set_slider(browser, "threshold", threshold)
        assert get_texts(browser, "mark") == expected
        assert browser.find_element("id", "relative").is_displayed() == (threshold >= 0.35)
        assert ("profanity" in get_texts(browser, ".badge")) == ("damn" in expected)
        assert ("toxic with no span found" in get_texts(browser, ".badge")) == (not expected)
    set_slider(browser, "threshold", 0.35)
    browser.find_element("id", "relative").click()
    assert get_texts(browser, "mark") == ["idiot", "damn"]


def test_newly_marked_words_are_merged_and_quoted_like_stored_spans(browser, tmp_path):
    open_report(browser, tmp_path, [make_row("> damn clown\nidiot")])
    set_slider(browser, "threshold", 0.1)
    assert "".join(get_texts(browser, "mark")) == "damn clownidiot"
    assert get_texts(browser, "mark.quoted") == ["damn", "clown"]
    assert "quoted" in get_texts(browser, ".badge")


@pytest.mark.parametrize("padding", [" ", " bus" * 600 + " "], ids=["short", "truncated"])
def test_gold_outcome_follows_the_word_threshold(browser, tmp_path, padding):
    text = f"damn{padding}idiot, clown"
    spans = [list(match.span()) for match in re.finditer("damn|idiot", text)]
    open_report(browser, tmp_path, [make_row(text)], [{"text": text, "spans": spans}])
    for threshold, expected in {0.3: "hit", 0.1: "false alarm", 0.35: "miss", 0.95: "miss"}.items():
        set_slider(browser, "threshold", threshold)
        select_filter(browser, expected)
        assert {"hit", "miss", "false alarm"} & set(get_texts(browser, ".badge")) == {expected}


def test_duplicate_texts_with_different_outcomes_are_counted_once(browser, tmp_path):
    rows = [make_row("idiot", comment_id=str(i)) for i in range(3)]
    gold_records = [{"text": "idiot", "spans": spans} for spans in ([[0, 5]], [], [[0, 5]])]
    open_report(browser, tmp_path, rows, gold_records)
    assert "The list holds 3 of 3:" in get_texts(browser, "#limits")[0]
    assert get_texts(browser, ".badge") == ["hit", "insult", "2 times", "false alarm", "insult"]


@pytest.mark.parametrize("navigation", ["back", "reload"])
def test_list_agrees_with_the_controls_after_navigation(browser, tmp_path, navigation):
    rows = [make_row("idiot, damn"), make_row("idiot too", 0.4), make_row("stupid")]
    open_report(browser, tmp_path, rows)
    search_texts(browser, "idiot")
    browser.find_element("id", "min-score").send_keys(Keys.PAGE_UP * 5)
    browser.find_element("id", "threshold").send_keys(Keys.LEFT)
    if navigation == "back":
        # A page with an unload handler is not cached, so its controls are restored one by one.
        browser.execute_script("window.onunload = () => {}")
        browser.get("about:blank")
        browser.back()
    else:
        browser.refresh()
    selector = "li, mark, #min-score-value, #threshold-value"
    restored_texts = get_texts(browser, selector)
    browser.execute_script("document.getElementById('search').dispatchEvent(new Event('input'))")
    assert restored_texts == get_texts(browser, selector)
    if navigation == "back":
        assert get_texts(browser, "mark") == ["idiot", "damn"]


def test_minimum_priority_filters_by_the_priority_as_shown(browser, tmp_path):
    # The priorities are 0.6967, 0.6933 and 0.6633.
    rows = [make_row("idiot", 0.59), make_row("stupid", 0.58), make_row("damn", 0.99)]
    open_report(browser, tmp_path, rows)
    assert get_texts(browser, ".score, .score-name")[:2] == ["0.70", "priority"]
    assert "toxicity 0.99" in get_texts(browser, ".metadata")[2]
    set_slider(browser, "min-score", 0.7)
    assert get_texts(browser, ".score") == ["0.70"]
    set_slider(browser, "min-score", 0.69)
    assert get_texts(browser, ".score") == ["0.70", "0.69"]


def test_span_button_lists_only_comments_with_that_span(browser, tmp_path):
    texts = ["an idiot", "IDIOT!", "idiots", "stupid idiot", "idiotic bus"]
    open_report(browser, tmp_path, [make_row(text) for text in texts])
    search_texts(browser, "bus")
    button = browser.find_element("css selector", "#spans button")
    assert button.text == "idiot 2"
    button.click()
    assert get_texts(browser, ".text") == texts[:2]


def test_search_covers_text_and_ids_but_links_and_dates_only_on_request(browser, tmp_path):
    columns = {"link": "https://example.org/news", "date": "2026-01-02", "author": "Alice"}
    texts = ["idiot", "see https://spam.example/news", "old news from 2026"]
    ids_and_texts = zip(["a1", "news.csv:7", "c1", "d42"], [*texts, texts[0]], strict=True)
    rows = [make_row(text, comment_id=name, **columns) for name, text in ids_and_texts]
    rows[0]["input"] = columns | {"author": "Bob"}
    open_report(browser, tmp_path, rows)
    assert search_texts(browser, "D42") == texts[:1]
    assert "id of a repeat: d42" in get_texts(browser, ".metadata")[0]
    assert "first 10,000 occurrences" in get_texts(browser, "#search-help")[0]
    assert search_texts(browser, "bob") == texts[:1]
    assert search_texts(browser, "csv:7") == search_texts(browser, "spam.ex") == texts[1:2]
    assert search_texts(browser, "news") == search_texts(browser, "2026") == texts[2:]
    browser.find_element("id", "search-all").click()
    assert len(get_texts(browser, ".text")) == 3


def test_skipped_files_are_listed_as_text(browser, tmp_path):
    open_report(browser, tmp_path, [make_row("idiot")], skipped_files={"<b>.png": "<i>an image"})
    lines = browser.find_element("id", "skipped-files").text.splitlines()
    assert lines == ["Input files that were not read: 1", "<b>.png: <i>an image"]


def test_controls_have_accessible_names(browser, tmp_path):
    open_report(browser, tmp_path, [make_row("idiot")])
    controls = browser.find_elements("css selector", "input, select")
    names = {control.get_attribute("id"): control.accessible_name for control in controls}
    assert all(names.values())
    assert (names["min-score"], names["threshold"]) == ("Minimum priority", "Mark words over")


def test_highlights_and_bars_are_visible_in_forced_colours(browser, tmp_path):
    def emulate_forced_colours(value):
        features = [{"name": "forced-colors", "value": value}]
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def get_background(selector):
        element = browser.find_element("css selector", selector)
        return re.findall(r"\d+", element.value_of_css_property("background-color"))[:3]

    open_report(browser, tmp_path, [make_row("idiot, damn")])
    emulate_forced_colours("active")
    try:
        for selector in ("mark", ".text span", "#histogram div"):
            assert get_background(selector) != get_background("body")
    finally:
        emulate_forced_colours("")
