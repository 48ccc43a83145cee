"""Lists every mutant, and draws a sample of them."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from .edits import KINDS
from .reach import Line, family_of, lines_of
from .trials import Trial


def plain(code: str) -> str:
    """The code without its indentation and the backslash that continues a macro."""
    return code.strip(" \\")


def digest(*parts: object) -> str:
    return hashlib.sha256("\n".join(map(str, parts)).encode()).hexdigest()[:8]


def identify(file: str, line: str, occurrence: int, becomes: str) -> str:
    """A mutant's id. It holds no line number, so edits elsewhere in the file do not change it."""
    return digest(file, line, occurrence, becomes)


@dataclass(frozen=True)
class Mutant:
    id: str
    kind: str
    line: Line
    occurrence: int
    """Which of the file's lines with this text it changes, from 1."""
    becomes: str
    trials: list[Trial]

    @property
    def family(self) -> str:
        return family_of(self.line.file)


def every_mutant(trials: list[Trial]) -> Iterator[Mutant]:
    for line in sorted(set().union(*(trial.lines for trial in trials))):
        reaching = [trial for trial in trials if line in trial.lines]
        text = plain(line.code)
        occurrence = sum(plain(other.code) == text for other in lines_of(line.file)[: line.number])
        changes = {new: kind for kind, edit in KINDS.items() for new in edit(line.code)}
        changes.pop(line.code, None)
        for new, kind in changes.items():
            # `float` is narrower only than a type of 64 bits.
            to_float = new.count("float") > line.code.count("float")
            able = [trial for trial in reaching if not to_float or trial.element.endswith("64")]
            if able:
                name = identify(line.file, text, occurrence, plain(new))
                yield Mutant(name, kind, line, occurrence, new, able)


def sample(mutants: list[Mutant], seed: int, count: int) -> list[Mutant]:
    """Draws from each family, shape and kind in proportion to the square root of its mutants.

    An even draw would be nearly all swaps in the longest files.
    """
    groups = defaultdict(list)
    for mutant in sorted(mutants, key=lambda mutant: digest(seed, mutant.id)):
        groups[mutant.family, mutant.trials[0].table["suits"], mutant.kind].append(mutant)
    turns = [
        ((index + 0.5) / math.sqrt(len(group)), mutant)
        for group in groups.values()
        for index, mutant in enumerate(group)
    ]
    return [mutant for _, mutant in sorted(turns, key=lambda turn: turn[0])[:count]]
