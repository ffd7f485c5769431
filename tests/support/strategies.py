"""Hypothesis strategies."""

from hypothesis import strategies as st

_FRAGMENTS = ["idiot", "don't", " ", "\n", "&amp;", "&#39;", "<b>", "😂", "…", "½", "\u200b", "..."]
edge_case_texts = st.lists(
    st.sampled_from([*_FRAGMENTS, "@me", "http://a.b", "İ", "\ud83d"]) | st.text(max_size=3),
    max_size=12,
).map("".join)
