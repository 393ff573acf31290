from fnmatch import fnmatchcase
from itertools import product

from passavant_registry.agents.likeness import alike, patterns


def slips(name):
    for place in range(len(name) + 1):
        head, tail = name[:place], name[place:]
        yield from (head + tail[1:], head + tail[1::-1] + tail[2:])
        for character in "ac2":
            yield from (head + character + tail, head + character + tail[1:])


def test_the_search_for_look_alikes_misses_none():
    names = ["".join(letters) for length in (1, 6, 7) for letters in product("ab2", repeat=length)]
    pairs = [(name, other) for name in names for other in slips(name) if alike(name, other)]
    assert len(pairs) > 50_000
    for name, other in pairs:
        assert any(fnmatchcase(other, each.replace("%", "*")) for each in patterns(name)), (name, other)
