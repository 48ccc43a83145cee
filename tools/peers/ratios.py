"""Turns rounds of times into the rows of a Markdown table of speed ratios."""

from collections.abc import Mapping, Sequence
from statistics import geometric_mean, median

from .programs import Times
from .table import BEST, Problem, Target

HEADER = (
    "| Work | Peer | Backend | Ratio for each input | Geometric mean | Target | Met |",
    "|---|---|---|---|--:|---|---|",
)


def seconds(rounds: Sequence[Times], program: str, variant: str) -> list[float]:
    """A variant's time in each round. The best is chosen once, or luck would favour a long list."""
    everywhere = set.intersection(*(set(times[program]) for times in rounds))
    series = {name: [times[program][name] for times in rounds] for name in everywhere}
    if variant == BEST:
        return min(series.values(), key=median, default=[])
    return series.get(variant, [])


def ratio(rounds: Sequence[Times], target: Target) -> float | None:
    """The median over the rounds of the peer's time over benchrun's, if both solved the problem."""
    ours = seconds(rounds, target.backend, target.format)
    theirs = seconds(rounds, target.peer, target.format)
    if not ours or not theirs:
        return None
    return median(peer / own for own, peer in zip(ours, theirs, strict=True))


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def by_input(ratios: Mapping[Problem, float | None]) -> str:
    """As in `poisson-2d 1.31 / 1.25, power-law 1.62 / 1.44`, with a figure for each type."""
    inputs: dict[str, list[str]] = {}
    for problem, value in ratios.items():
        inputs.setdefault(problem.name, []).append(figure(value))
    return ", ".join(
        (f"{name} " if len(inputs) > 1 else "") + " / ".join(figures)
        for name, figures in inputs.items()
    )


def row(work: str, target: Target, results: Mapping[Problem, Sequence[Times]]) -> tuple[str, bool]:
    """A target's line of the table, and whether it is met."""
    ratios = {problem: ratio(rounds, target) for problem, rounds in results.items()}
    known = [value for value in ratios.values() if value is not None]
    mean = geometric_mean(known) if known else None
    # One format may be too padded to store, but some format must solve every problem.
    complete = target.format != BEST or len(known) == len(ratios)
    met = complete and mean is not None and mean >= target.ratio and min(known) >= target.floor
    cells = (
        work if target.format == BEST else f"{work}, {target.format}",
        target.peer,
        target.backend,
        by_input(ratios),
        figure(mean),
        f"{target.ratio}, none under {target.floor}" if target.floor else str(target.ratio),
        "yes" if met else "no",
    )
    return f"| {' | '.join(cells)} |", met
