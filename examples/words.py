"""Split text in any script into the terms of a bag of words."""

import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from enum import Enum
from functools import cache
from itertools import groupby


class Script(Enum):
    """A family of scripts, and the lengths of the pieces that its words are cut into."""

    # Latin, Cyrillic, Greek and the other alphabets with capitals put spaces round their words.
    CASED = ()
    # In Chinese, Japanese and Korean one character is a syllable, and most words have one or two.
    WIDE = (1, 2)
    # Thai has no spaces, and Arabic or Bengali joins affixes to a word. Pieces reach the stem.
    OTHER = (2, 3)


def characters_in(*categories: str) -> str:
    everything = map(chr, range(sys.maxunicode + 1))
    return "".join(char for char in everything if unicodedata.category(char) in categories)


# Indic and Thai vowels are marks, which \w leaves out, so alone it would cut words at each vowel.
WORD = re.compile(rf"\w[\w{characters_in('Mn', 'Mc')}]*")
# Joiners, soft hyphens, direction marks and Arabic's stretching stroke only change a word's look.
DECORATION = dict.fromkeys(map(ord, characters_in("Cf") + "\N{ARABIC TATWEEL}"))


def split_words(text: str) -> list[str]:
    """Return the words of `text`, and their overlapping pieces where the script needs them.

    On plain English, this gives what `CountVectorizer` does by default.
    """
    text = unicodedata.normalize("NFKC", text.translate(DECORATION)).lower()
    return [term for word in WORD.findall(text) for term in terms(word)]


def terms(word: str) -> Iterator[str]:
    runs: Iterable[tuple[Script, Iterable[str]]] = [(Script.CASED, word)]
    if not word.isascii():
        # A grapheme is a letter with its marks: what a reader would call one character.
        runs = groupby(map(str, unicodedata.iter_graphemes(word)), script_of)
    for script, characters in runs:
        run = list(characters)
        is_lone_letter = script is Script.CASED and len(run) == 1
        if not is_lone_letter and len(run) not in script.value:
            yield "".join(run)
        for length in script.value:
            for start in range(len(run) - length + 1):
                yield "".join(run[start : start + length])


@cache
def script_of(character: str) -> Script:
    base = character[0]
    if unicodedata.east_asian_width(base) == "W":
        return Script.WIDE
    return Script.OTHER if unicodedata.category(base) == "Lo" else Script.CASED
