from toxspans import Detection, Span, Word
from toxspans.reports.terminal import format_detection
from toxspans.spans import merge_words


def test_terminal_output_escapes_control_characters():
    detection = Detection(text="\x1b[2Jyou idiot\n", toxicity=0.9, spans=[Span(8, 13, "idiot", 1)])
    assert format_detection(detection, colour=False) == r"0.90  \x1b[2Jyou [idiot]\n"


def test_merged_words_take_the_highest_score_and_its_type():
    words = [Word(0, 3, 0.2, type="insult"), Word(2, 5, 0.9, type="threat"), Word(6, 8, 0.9)]
    assert merge_words(words) == [Word(0, 5, 0.9, type="threat"), words[2]]
    assert merge_words(words, "abcde fg") == [Word(0, 8, 0.9, type="threat")]
