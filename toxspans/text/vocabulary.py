"""English word lists, which resolve ambiguous normalization. They never score a word."""

import functools
import itertools
from collections.abc import Sequence
from importlib.resources import files

import orjson

# Frequent in comments, but absent from a vocabulary that was built from books and Wikipedia.
_INFORMAL_WORDS = """
    afaik afk aint arent aww brb bro bruh btw cant congrats coz cuz cya didnt doesnt dont dunno
    finna ftw fyi gg gimme gosh gtfo hbu idc idk ikr imho imo irl isnt jk kinda kys lemme lmao
    lmfao lmk meh nah naw ngl noob nope nvm ofc omfg omg omw pls plz ppl rofl smh stfu tbh thats
    thx tho tryna ugh ur wanna wassup whats wont wtf wut wyd xd yall yay yea yep yikes youre yup
"""
_ABUSIVE_STEMS = """
    arse arsehole ass asshat asshole bastard beaner bitch bitches bollocks bullshit chink clown
    cock cocksucker coon crap cretin cuck cunt dick dickhead dipshit douche douchebag dumb dumbass
    dyke fag faggot fuck fucked fucker fuckin fucking gook hoe idiot idiotic imbecile jackass jerk
    kike libtard loser moron moronic motherfucker nigga nigger paki pathetic prick pussy raghead
    retard retarded scum scumbag shemale shit shithead shitty slut spastic spic stupid tosser
    towelhead tranny twat wanker wetback whore
"""
ABUSIVE_WORDS = frozenset(stem + suffix for stem in _ABUSIVE_STEMS.split() for suffix in ("", "s"))
"""The preferred readings of ambiguous text."""
_SHORT_WORD_LIST = (
    "a i u am an as at be by do go he if in is it me my no of on or so to up ur us we"
)
_SHORT_WORDS = frozenset(_SHORT_WORD_LIST.split())
_MAX_WORD_LENGTH = 18


@functools.cache
def load_english_words() -> frozenset[str]:
    """Use the built-in model's vocabulary as a word list, whichever model scores the text."""
    tokenizer = orjson.loads((files("toxspans") / "models/packed/tokenizer.json").read_bytes())
    tokens = filter(str.isascii, tokenizer["model"]["vocab"])
    return ABUSIVE_WORDS.union(tokens, _INFORMAL_WORDS.split())


def is_english_word(text: str) -> bool:
    """Return whether `text` is a word, in any case. Most tokens of one or two letters are not."""
    return text.lower() in (load_english_words() if len(text) > 2 else _SHORT_WORDS)


def find_word_starts(fragments: Sequence[str]) -> list[int]:
    """Group consecutive `fragments` into the fewest English words, preferring abusive words.

    Returns:
        The index of each word's first fragment, or an empty list if there is no such grouping.
    """
    text = "".join(fragments)
    offsets = [0, *itertools.accumulate(map(len, fragments))]
    # By fragment count: the cost of the best grouping, and the start of its last word.
    best = {0: (0.0, 0)}
    for start in range(len(fragments)):
        if start not in best:
            continue
        for end in range(start + 1, min(start + _MAX_WORD_LENGTH + 1, len(offsets))):
            if is_english_word(word := text[offsets[start] : offsets[end]]):
                cost = best[start][0] + (0.75 if word.lower() in ABUSIVE_WORDS else 1)
                if end not in best or cost < best[end][0]:
                    best[end] = cost, start
    starts, end = [], len(fragments)
    while end and end in best:
        end = best[end][1]
        starts.append(end)
    return starts[::-1]


def join_fragments(fragments: Sequence[str], starts: Sequence[int]) -> list[str]:
    """Return the lowercase words that begin at the indices `starts` of `fragments`."""
    bounds = itertools.pairwise([*starts, len(fragments)])
    return ["".join(fragments[start:end]).lower() for start, end in bounds]
