"""What all plain text needs: shares, notes, and users' names made harmless."""

from collections.abc import Sequence


def percent(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g}%"


def with_notes(lines: Sequence[str], notes: Sequence[str]) -> str:
    return printable("\n".join([*lines, *[""] * bool(notes), *(f"Note: {n}" for n in notes)]))


def printable(text: str) -> str:
    """Names come from users' files, and must not reach the terminal as control codes."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def on_one_line(text: str) -> str:
    """Control codes and line breaks as spaces."""
    return "".join(c if c.isprintable() else " " for c in text)
