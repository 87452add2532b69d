"""What sort of thing a phrase names: a COCO category, another kind of visible thing, or neither.

`python -m groundset.filters.queries.nouns` writes the English table anew, from WordNet.
"""

import functools
import json
import re
from collections import defaultdict
from pathlib import Path

from groundset.categories import COCO_SYNSETS, named_category
from groundset.filters.queries.hashtags import word_frequencies

ENGLISH_TABLE = Path(__file__).with_name("english_nouns.json")
JAPANESE_TABLE = Path(__file__).with_name("japanese_nouns.json")  # model-written
VISIBLE_KINDS = ("animal", "artifact", "body", "food", "object", "plant")  # WordNet's; a person is a category

_AFFECTION = re.compile("(?:たち|達|ちゃん|さん|くん)$")


def sort_of(phrase: str) -> str | None:
    """By the phrase's last word."""
    if named := named_category(phrase):
        return named[0]
    last = "".join(re.findall(r"\w+", phrase.casefold())[-1:])
    if last.isascii():
        return _sorts(ENGLISH_TABLE).get(last)
    sorts = _sorts(JAPANESE_TABLE)
    endings = (word[start:] for word in (last, _AFFECTION.sub("", last)) for start in range(len(word)))
    return next((sorts[ending] for ending in endings if ending in sorts), None)


@functools.cache
def _sorts(table: Path) -> dict[str, str]:
    return {word: sort for sort, words in json.loads(table.read_bytes()).items() for word in words.split()}


def _write_english_table() -> None:
    from groundset.filters.similarity import open_wordnet

    wordnet = open_wordnet()
    categories = {wordnet.synset(sense): name for name, sense in COCO_SYNSETS.items()}
    table = defaultdict(list)
    for word in word_frequencies():
        if len(word) < 3 or not (senses := wordnet.synsets(word, "n")):
            continue
        sense = senses[0]
        if sense.instance_hypernyms():  # a name
            continue
        above = [sense, *sense.closure(lambda below: sorted(below.hypernyms()))]
        kind = sense.lexname().removeprefix("noun.")
        sort = next((categories[one] for one in above if one in categories), kind)
        if sort in COCO_SYNSETS or sort in VISIBLE_KINDS:
            table[sort].append(word)
    listed = {sort: " ".join(sorted(words)) for sort, words in sorted(table.items())}
    ENGLISH_TABLE.write_text(json.dumps(listed, indent=0) + "\n")


if __name__ == "__main__":
    _write_english_table()
