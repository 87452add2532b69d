"""Dialogues that name things and refer back to them. The dev and test parts share no sentence.

As in real talk, some pronouns refer to nothing, some point at a thing that nobody has named, and some mean
a thing other than the last one named.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.dialogue.synthetic.clip import Line

TURNS = 8
_SYNONYMS = {
    "airplane": "plane",
    "bicycle": "bike",
    "cell phone": "phone",
    "couch": "sofa",
    "dining table": "table",
    "handbag": "bag",
    "motorcycle": "motorbike",
    "potted plant": "plant",
    "refrigerator": "fridge",
    "sports ball": "ball",
    "tv": "television",
}
_PRONOUNS = {
    "person": ["that [one:{}]", "this [one:{}]"],
    "scissors": ["[them:{}]", "[those:{}]"],
    "skis": ["[them:{}]", "[those:{}]"],
}
_THING_PRONOUNS = ["[it:{}]", "[it:{}]", "[it:{}]", "[that:{}]", "[this:{}]", "that [one:{}]"]
_SENTENCES = {
    "dev": {
        "first": """Can you see {}? | Have a look at {}. | I wanted to ask you about {}.
            | My sister mentioned {} on the way here. | Please find {} before lunch.
            | We need {} for the report. | Do you remember {} from last week? | Now show me {}.""",
        "again": """Yes, I can see {}. | Keep an eye on {}, please. | Should I get closer to {}?
            | I rather like {}. | Let me check {} for a moment. | Who paid for {}?
            | Add {} to the list. | I will tell my brother about {}.""",
        "pair": """Is {} far from {}? | Compare {} with {}. | I noticed {} before I noticed {}.""",
        "pointing": """What do you make of {}? | Oh, look at {}!""",
        "aside": """All right. | Thank you. | It is getting late. | Give me a second.
            | That sounds like a good idea. | I think that we have enough time.""",
    },
    "test": {
        "first": """Could you point out {}? | Let's start with {}. | Have you spotted {} yet?
            | A friend told me about {} this morning. | Look for {} when you have a minute.
            | I have a question about {}. | Next, find {} for me. | We should include {} in the survey.""",
        "again": """Sure, I have found {}. | Don't lose sight of {}. | Shall I zoom in on {}?
            | I had not noticed {} before. | Take another look at {} after the break. | What about {}?
            | Make a note of {}. | My mother would love {}.""",
        "pair": """How close is {} to {}? | I prefer {} to {}. | Check {} first, and then {}.""",
        "pointing": """Have you seen {} before? | Wait, what is {}?""",
        "aside": """Okay. | Of course. | It might rain later. | Hold on a moment.
            | That is very kind of you. | I hope that the weather stays fine.""",
    },
}


@dataclass(frozen=True)
class Thing:
    instance: str
    category: str
    which: str  # tells it from others of its category, as "the {} on the left" does

    def introduced(self) -> str:
        return self.which.format(self._marked(self.category))

    def named_again(self, chance: random.Random) -> str:
        name = _SYNONYMS.get(self.category, self.category) if chance.random() < 0.5 else self.category
        return f"{'that' if chance.random() < 0.15 and name[-1] != 's' else 'the'} {self._marked(name)}"

    def pronoun(self, chance: random.Random) -> str:
        return chance.choice(_PRONOUNS.get(self.category, _THING_PRONOUNS)).format(self.instance)

    def _marked(self, name: str) -> str:
        *before, head = name.split()
        return " ".join([*before, f"[{head}:{self.instance}]"])


def write_script(things: Sequence[Thing], part: str, chance: random.Random) -> tuple[list[Line], int]:
    """The lines, one to three seconds apart, and how many seconds they last."""
    waiting, known, focus = list(things), [], []
    lines, second = [], 0
    for _ in range(TURNS):
        if lines and chance.random() < 0.15:
            kind, phrases = "aside", []
        elif waiting and (not known or chance.random() < 0.4):
            if chance.random() < 0.04:
                kind, focus = "pointing", waiting[:1]
                phrases = [f"[that:{waiting[0].instance}]"]
            else:
                kind, focus = "first", [waiting.pop(0)]
                known, phrases = known + focus, [focus[0].introduced()]
        elif chance.random() < 0.16:
            kind, focus = "again", focus[:1] if chance.random() < 0.7 else focus[-1:]
            phrases = [focus[0].pronoun(chance)]
        else:
            focus = chance.sample(known, 2 if len(known) > 1 and chance.random() < 0.25 else 1)
            kind, phrases = ("again", "pair")[len(focus) - 1], [thing.named_again(chance) for thing in focus]
        sentence = chance.choice(_SENTENCES[part][kind].split("|")).strip()
        lines.append(Line.parse(second, sentence.format(*phrases)))
        second += chance.randint(1, 3) if phrases else 1
    return lines, second
