from hypothesis import given
from hypothesis import strategies as st

from toxspans.methods.windows import Window, split_window


def encode_texts(texts):
    return [[0] * (2 + text.count("a")) for text in texts]


@given(st.text("ab .\n", max_size=300), st.integers(3, 40))
def test_windows_partition_the_text_within_max_tokens(text, max_tokens):
    windows = split_window(Window(0, text, encode_texts([text])[0]), max_tokens, encode_texts)
    assert "".join(window.text for window in windows) == text
    assert all(text.startswith(window.text, window.start) for window in windows)
    assert all(len(window.ids) <= max_tokens for window in windows)
