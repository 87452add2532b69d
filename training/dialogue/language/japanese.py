"""The mentions of a Japanese utterance, from words that Sudachi tagged or that a KNP file gives."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from groundset.errors import GroundsetError, extra
from groundset.training.dialogue.records import Mention, Role

Kind = Literal["noun", "prefix", "pronoun", "modifier", "other"]

_THINGS = {
    "これ",
    "それ",
    "あれ",
    "こっち",
    "そっち",
    "あっち",
    "こちら",
    "そちら",
    "あちら",
    "こいつ",
    "そいつ",
}
_PLURALS = {"これら", "それら", "あれら"}
_PEOPLE = {"彼", "彼女"}
_PLACES = {"ここ", "そこ", "あそこ"}
_PRONOUNS = _THINGS | _PLURALS | _PEOPLE | _PLACES
# Places, which are pointed at; "this side's"; and idioms such as それでは, "well then".
_NO_ANTECEDENT = re.compile(
    "ここ|そこ|あそこ|.(っち|ちら)[にへの]|それ(では|じゃ|から|とも|なら)|これ(以上|から)"
)
_NO_THING = re.compile(
    "(お|ご)?(何|なに|なん|はい|うん|ありがとう|願い|こと|もの|ため|ほう|ところ|とき|わけ|はず)"
)
_AS_VERB = ("し", "する", "すれ", "され", "させ", "でき", "致し", "いたし", "ください")
_POINTING = {"この", "その", "あの"}
_NEW = {"別", "他", "ほか", "新しい", "違う"}
_ROLES: dict[str, Role] = {
    "が": "subject",
    "は": "subject",
    "も": "subject",
    "って": "subject",
    "を": "object",
}
_UNIDIC_KINDS: dict[str, Kind] = {
    "名詞-普通名詞-副詞可能": "other",
    "名詞-助動詞語幹": "other",
    "名詞": "noun",
    "接尾辞-名詞的": "noun",
    "接頭辞": "prefix",
    "代名詞": "pronoun",
    "形容詞-一般": "modifier",
    "連体詞": "modifier",
}


class Word(NamedTuple):
    text: str
    start: int
    kind: Kind


class JapaneseMentions:
    def __init__(self) -> None:
        import spacy

        try:
            self._nlp = spacy.blank("ja", config={"nlp": {"tokenizer": {"split_mode": "C"}}})
        except ImportError:
            raise GroundsetError(f"Japanese utterances need {extra('ja')}") from None

    def __call__(self, text: str) -> list[Mention]:
        with self._nlp.memory_zone():  # or the vocabulary grows with every new word
            words = [Word(word.text, word.idx, _kind(word.tag_)) for word in self._nlp(text)]
        return mentions_of(text, words)


def _kind(tag: str) -> Kind:
    return next((kind for start, kind in _UNIDIC_KINDS.items() if tag.startswith(start)), "other")


def mentions_of(text: str, words: Sequence[Word]) -> list[Mention]:
    """Each demonstrative, and each run of nouns with what describes it: 白い大きなお皿, ガラスのコップ."""
    units = list(_with_compounds(words))
    mentions = []
    for index, unit in enumerate(units):
        end = unit.start + len(unit.text)
        after = "".join(word.text for word in units[index + 1 : index + 3])
        role: Role = next((role for particle, role in _ROLES.items() if after.startswith(particle)), "other")
        if unit.text in _PRONOUNS:
            mentions.append(
                Mention(
                    unit.text,
                    unit.start,
                    end,
                    role=role,
                    refers_back=not _NO_ANTECEDENT.match(text, unit.start),
                    person=True if unit.text in _PEOPLE else None,
                )
            )
        elif unit.kind == "noun" and not _NO_THING.fullmatch(unit.text) and not after.startswith(_AS_VERB):
            described = _describing(units[max(index - 6, 0) : index])
            start = described[0].start if described else unit.start
            modifiers = frozenset(word.text for word in described) - _POINTING
            head = unit.text.removeprefix("お").removeprefix("ご") or unit.text
            mentions.append(Mention(text[start:end], start, end, head, modifiers, role, not modifiers & _NEW))
    return mentions


def _with_compounds(words: Sequence[Word]) -> Iterator[Word]:
    def is_part(word: Word) -> bool:
        return word.kind in ("noun", "prefix") and word.text.isalnum() and word.text not in _PRONOUNS

    for joined, group in groupby(words, is_part):
        run = list(group)
        if joined and run[-1].kind == "noun":
            yield Word("".join(word.text for word in run), run[0].start, "noun")
        else:
            yield from (word._replace(kind="other") if word.kind == "noun" else word for word in run)


def _describing(before: list[Word]) -> list[Word]:
    if before and before[-1].kind == "modifier":
        return [*_describing(before[:-1]), before[-1]]
    if len(before) > 1 and before[-1].text == "の" and before[-2].kind == "noun":
        return [*_describing(before[:-2]), before[-2]]
    return []
