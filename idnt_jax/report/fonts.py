"""Makes the user's names safe for matplotlib: literal, and in fonts that have their letters."""

from functools import cache
from typing import Any

from matplotlib import font_manager

#: Comes with matplotlib.
BASE_FAMILY = "DejaVu Sans"


def drawable(names: list[str], stand_ins: list[str]) -> tuple[list[str], dict[str, Any]]:
    """The names and the text properties to draw them with.

    A name that no installed font can write gives way to its stand-in, since a row of empty boxes
    would look like every other such name.
    """
    families, texts = {BASE_FAMILY: None}, []
    for name, stand_in in zip(names, stand_ins, strict=True):
        text = " ".join(name.split())
        needed = [_family_with(letter) for letter in text]
        families.update((family, None) for family in needed if family)
        texts.append(text if all(needed) else stand_in)
    return texts, {"fontfamily": list(families), "parse_math": False, "usetex": False}


@cache
def _family_with(letter: str) -> str | None:
    return next((family for family in _families() if ord(letter) in _letters_of(family)), None)


@cache
def _families() -> list[str]:
    regular = {
        font.name
        for font in font_manager.fontManager.ttflist
        # "Last Resort" has a box for every letter, and the TeX fonts put symbols in their place.
        if font.style == "normal"
        and font.weight in (400, "normal")
        and not font.name.replace(" ", "").lstrip(".").startswith(("LastResort", "cm", "STIX"))
    }
    return sorted(regular, key=lambda name: (name != BASE_FAMILY, "Sans" not in name, name))


@cache
def _letters_of(family: str) -> frozenset[int]:
    try:
        path = font_manager.findfont(font_manager.FontProperties(family=[family]))
        return frozenset(font_manager.get_font(path).get_charmap())
    except (OSError, RuntimeError, ValueError):
        return frozenset()
