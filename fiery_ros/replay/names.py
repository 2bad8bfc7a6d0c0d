"""Tells many bags apart, and names a folder for each."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, count
from os.path import realpath
from pathlib import Path


def distinct(bags: Sequence[Path]) -> list[Path]:
    """Absolute, and each once. A link keeps its own name, which tells the bag's format."""
    found: dict[str, Path] = {}
    for bag in bags:
        real = realpath(bag)
        found.setdefault(
            real, Path(realpath(bag.parent), bag.name) if bag.is_symlink() else Path(real)
        )
    return [*found.values()]


def folder_names(bags: Sequence[Path], taken: set[str]) -> dict[Path, str]:
    """A bag's own name, after as many of its parents' as tell it from the others and `taken`."""
    names, taken = {}, {"", *taken}
    uses = Counter(name for bag in bags for name in _choices(bag))
    for bag in bags:
        choices = _choices(bag)
        numbered = (f"{choices[0]}_{number}" for number in count(1))
        free = chain((name for name in choices if uses[name] == 1), numbered)
        names[bag] = next(name for name in free if name not in taken)
        taken.add(names[bag])
    return names


def _choices(bag: Path) -> list[str]:
    parts = [*bag.parent.parts[1:], bag.stem if bag.suffix in (".mcap", ".db3") else bag.name]
    return ["_".join(parts[-depth:]).lstrip(".") for depth in range(1, len(parts) + 1)]
