"""Finds the lines of source that a kernel's entries can reach on this machine.

A mutant of any other line would survive without saying anything about the checker.
"""

import re
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from compat.releases import ROOT

KERNELS = ROOT / "kernels"

HINT = re.compile(r"PREFETCH|prefetch_|#pragma|#define \w*AHEAD")
"""These lines can change only how fast a kernel is."""


@dataclass(frozen=True, order=True)
class Line:
    file: str
    number: int
    code: str
    """The line without its comment."""


Passage = tuple[Line, ...]
"""Lines that belong together, such as those of a macro or a function."""


def text_of(lines: Passage) -> str:
    return "\n".join(line.code for line in lines)


@cache
def lines_of(file: str) -> Passage:
    texts = (KERNELS / file).read_text().splitlines()
    return tuple(Line(file, at, text.split("//")[0].rstrip()) for at, text in enumerate(texts, 1))


def logical_lines(file: str) -> Iterator[Passage]:
    """The file's lines with its headers in place, and with continued lines kept together."""
    held: list[Line] = []
    for line in lines_of(file):
        if header := re.match(r'#include "(.*)"', line.code):
            path = (KERNELS / file).parent / header[1]
            yield from logical_lines(str(path.resolve().relative_to(KERNELS.resolve())))
        elif line.code:
            held.append(line)
            if not line.code.endswith("\\"):
                yield tuple(held)
                held = []


@cache
def active_lines(source: str, macros: tuple[str, ...]) -> list[Passage]:
    """The logical lines that the preprocessor keeps, with these macros defined."""
    found = list(logical_lines(source))
    # The preprocessor sees only the directives, and a number in place of each line.
    outline = []
    for index, text in enumerate(map(text_of, found)):
        if re.match("#(if|el|endif|define)", text):
            outline.append(text)
        if not re.match("#(if|el|endif|pragma)", text):
            outline.append(str(index))
    # PoCL compiles for this processor, so the branches for its instruction sets are the live ones.
    command = ["cpp", "-P", "-w", "-march=native", *(f"-D{macro}" for macro in macros)]
    kept = subprocess.check_output(command, input="\n".join(outline) + "\n", text=True)
    return [found[int(index)] for index in kept.split()]


def definitions(logical: Iterable[Passage]) -> list[Passage]:
    """Groups lines into macros, functions and types. Only a first line starts with a word."""
    macros: list[Passage] = []
    others: list[Passage] = []
    for lines in logical:
        if lines[0].code.startswith("#"):
            macros.append(lines)
        elif re.match(r"\w", lines[0].code):
            others.append(lines)
        else:
            others[-1] += lines
    return macros + others


def name_of(definition: Passage) -> str | None:
    """The name of a macro or function. Types have none here, and always count as reached."""
    pattern = r"#define (\w+)|DEFINE_\w+\((\w+)|(?!typedef).*?\b([a-z]\w*)\("
    found = re.match(pattern, definition[0].code)
    return next(filter(None, found.groups())) if found else None


def reached(source: str, macros: tuple[str, ...], entries: Iterable[str]) -> set[Line]:
    """The lines, other than hints, of the entries and of all that they name."""
    by_name: dict[str | None, list[Line]] = {}
    for definition in definitions(active_lines(source, macros)):
        by_name.setdefault(name_of(definition), []).extend(definition)
    found: set[Line] = set()
    wanted: list[str | None] = [None, *entries]
    while wanted:
        for line in by_name.pop(wanted.pop(), []):
            if not HINT.search(line.code):
                found.add(line)
                wanted += re.findall(r"\w+", line.code)
    return found


def family_of(file: str) -> str:
    """A file's folder. The headers that every family includes form a family of their own."""
    return Path(file).parent.name or "shared"
