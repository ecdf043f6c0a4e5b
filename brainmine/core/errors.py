"""The error that users can mend, and help with its wording."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the file or key, the cause and the remedy."""


def listing(items: Iterable[object], most: int = 5) -> str:
    """The first few items, and how many more there are."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def nearest(name: str, choices: Iterable[str]) -> str | None:
    """The choice that `name` most resembles, if any does."""
    spellings = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(name.casefold(), spellings, n=1)
    return spellings[close[0]] if close else None


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else lists them."""
    choices = list(choices)
    if guess := nearest(name, choices):
        return f"Did you mean '{guess}'?"
    return f"Choose from: {listing(choices, 20)}."
