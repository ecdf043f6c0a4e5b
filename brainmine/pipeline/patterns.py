"""Paths with `{placeholders}` and `*`."""

import glob
import os
import re
from collections.abc import Mapping
from pathlib import Path

from brainmine.core.errors import InputError, listing

TOKEN = re.compile(r"\{(\w+)\}|\*")


def placeholders(pattern: str) -> list[str]:
    return list(dict.fromkeys(name for name in TOKEN.findall(pattern) if name))


def locate(base: Path, path: str) -> Path:
    """A study's path, made absolute. `base` has no links in it, so `..` can be cancelled."""
    return Path(os.path.normpath(base / path))


def find(
    base: Path, pattern: str, given: Mapping[str, str] | None = None
) -> list[tuple[Path, dict[str, str]]]:
    """Each matching file with its placeholders' values. `given` fixes some of those."""
    given = given or {}
    first = TOKEN.search(pattern)
    folder = pattern[: pattern.rfind("/", 0, first.start() if first else None) + 1]
    rest, wildcard, expression, seen = pattern[len(folder) :], "", "", set()
    for index, part in enumerate(TOKEN.split(rest)):
        if index % 2 == 0 or part in given:
            literal = part if index % 2 == 0 else given[part]
            wildcard, expression = wildcard + glob.escape(literal), expression + re.escape(literal)
        else:
            wildcard += "*"
            group = f"(?P={part})" if part in seen else f"(?P<{part}>[^/]+)"
            expression += group if part else "[^/]*?"
            seen.add(part)
    start = locate(base, folder)
    try:
        matcher = re.compile(expression)
    except re.error:
        raise InputError(f"{pattern}: a placeholder's name must start with a letter.") from None
    names = sorted(glob.glob(wildcard, root_dir=start))  # noqa: PTH207
    matches = ((name, matcher.fullmatch(name.replace(os.sep, "/"))) for name in names)
    return [(start / name, match.groupdict()) for name, match in matches if match]


def explain_no_match(base: Path, pattern: str) -> str:
    """What is in the deepest folder of the pattern that exists."""
    folder = next(parent for parent in locate(base, pattern).parents if parent.is_dir())
    held = listing(sorted(path.name for path in folder.iterdir()), 3) or "nothing"
    return f"no file matches {locate(base, pattern)}; {folder} holds {held}. Correct the path."
