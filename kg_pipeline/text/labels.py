"""When two labels of a relation are the same words."""

from functools import lru_cache

from kg_pipeline.text.stance import label_words
from kg_pipeline.text.stems import stems

_BE = ("is", "are", "was", "were")
_IRREGULAR = {"led": "lead", "built": "build", "met": "meet", "ran": "run", "has": "have", "had": "have", "sued": "sue"}


@lru_cache(maxsize=4096)
def label_key(label: str) -> tuple[str, ...]:
    """`WORKS_AT`, `worked at` and `is working at` give one key; `OWNS` and `OWNED_BY` do not."""
    words = label_words(label).split()
    # "Is owned" is not "owns", so the verb goes only where a preposition is left to give the direction.
    words = words[1:] if len(words) > 2 and words[0] in _BE else words
    return stems(" ".join(_IRREGULAR.get(word, word) for word in words))
