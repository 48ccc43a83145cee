"""Turns rounds of times into a Markdown table of speed ratios."""

from collections.abc import Mapping, Sequence
from statistics import geometric_mean, median

from .programs import Times
from .table import BEST, Target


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
    theirs = seconds(rounds, target.peer, target.variant)
    if not ours or not theirs:
        return None
    return median(peer / own for own, peer in zip(ours, theirs, strict=True))


def markdown(
    problems: Mapping[str, Sequence[Times]], targets: Sequence[Target]
) -> tuple[str, bool]:
    """The table, with a column for each problem's title, and whether every target is met."""
    rows = [["benchrun", "Peer", *problems, "Geometric mean", "Target", "Met"]]
    rows.append(["---"] * len(rows[0]))
    all_met = True
    for target in targets:
        ratios = [ratio(rounds, target) for rounds in problems.values()]
        known = [value for value in ratios if value is not None]
        mean = geometric_mean(known) if known else None
        met = mean is not None and mean >= target.ratio
        all_met &= met
        figures = ["" if value is None else f"{value:.2f}" for value in (*ratios, mean)]
        sides = [f"{target.backend} {target.format}", f"{target.peer} {target.variant}"]
        rows.append([*sides, *figures, str(target.ratio), "yes" if met else "no"])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows), all_met
