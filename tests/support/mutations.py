"""Seeded damage to stored files."""

import copy
import json
import random

_JSON_VALUES = (None, "x", -1, 0, 1.5, True, [], [None], {}, {"x": None})
_DELETED = object()


def mutate_bytes(content, flip_count=1):
    """Yield `content` empty, truncated and zeroed, then `flip_count` times with one flipped bit."""
    yield b""
    yield content[: len(content) // 2]
    yield bytes(len(content))
    rng = random.Random(0)
    for _ in range(flip_count):
        damaged = bytearray(content)
        damaged[rng.randrange(len(content))] ^= 1 << rng.randrange(8)
        yield bytes(damaged)


def mutate_json(content, count):
    """Yield `count` variants of the JSON `content`, each with one value replaced or deleted."""
    document = [json.loads(content)]
    paths = list(_iter_paths(document, ()))
    changes = [(path, value) for path in paths for value in (*_JSON_VALUES, _DELETED)]
    for (*parent_keys, key), value in random.Random(0).sample(changes, min(count, len(changes))):
        parent = variant = copy.deepcopy(document)
        for parent_key in parent_keys:
            parent = parent[parent_key]
        if value is _DELETED:
            del parent[key]
        else:
            parent[key] = value
        yield "".join(map(json.dumps, variant)).encode()


def _iter_paths(value, path):
    if isinstance(value, dict | list):
        # A large collection, such as a vocabulary, is represented by its first two members.
        keys = list(value) if isinstance(value, dict) else range(len(value))
        for key in keys if len(keys) <= 32 else keys[:2]:
            yield (*path, key)
            yield from _iter_paths(value[key], (*path, key))
