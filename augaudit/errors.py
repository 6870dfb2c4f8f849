"""The errors that users are meant to read, and help with wording."""

import difflib
from collections.abc import Iterable, Sequence


class InputError(ValueError):
    """A protocol, data source or option that cannot be used. The command exits with status 2."""


class TrialError(RuntimeError):
    """Training went wrong in a way that repeating it would not change."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest choice, or all of them."""
    choices = list(choices)
    near = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"did you mean '{near[0]}'?" if near else f"choose from {', '.join(choices)}"


def listing(problems: Iterable[str], most: int = 20) -> str:
    """Problems as indented lines, cut off after `most`."""
    problems = list(problems)
    rest = [f"and {len(problems) - most:,} more"] if len(problems) > most else []
    return "".join(f"\n  {line}" for line in problems[:most] + rest)


def and_list(words: Sequence[str], most: int = 8) -> str:
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def printable(text: str) -> str:
    """On one line, and without control characters."""
    return "".join(char if char.isprintable() else " " for char in text)
