"""Checks that what worked with a git revision still works with the working tree.

Exits with 1 if a check fails, and with 2 if the revision cannot be exported or a build fails.
"""

import argparse
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from . import cases, identical, interface, plugin, reports
from .releases import Binary, Findings, Pair, RunError, build_export, build_working_tree, export

SHOWN = 5
"""How many of a check's differences are printed without --all."""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/compat", description=__doc__)
    add = parser.add_argument
    add("revision", metavar="REV", help="the earlier release, as git names it")
    add("--old", type=Path, metavar="BINARY", help="use this instead of building REV")
    add("--new", type=Path, metavar="BINARY", help="use this instead of building the working tree")
    add("--identical", action="store_true", help="also require the same output, byte for byte")
    add(
        "--own-sizes",
        type=int,
        nargs="?",
        const=64,
        metavar="MIB",
        help="also compare inputs at the specs' own sizes, up to this much memory (default: 64)",
    )
    add("--only", action="append", metavar="CHECK", help="run only this check; repeats")
    add("--all", action="store_true", help=f"print every difference, not the first {SHOWN}")
    return parser.parse_args()


def passes(name: str, findings: Findings, shown: int | None) -> bool:
    """Carries out one check, and prints its line."""
    found: list[str | None] = []
    try:
        found.extend(findings)
    # Output that is missing or has another shape fails this check alone.
    except (RunError, OSError, ValueError, LookupError) as error:
        found.insert(0, f"stopped early: {error if isinstance(error, RunError) else repr(error)}")
    differences = [text for text in found if text] if found else ["there was nothing to compare"]
    if not differences:
        print(f"ok    {name}: {len(found)} compared", flush=True)
        return True
    more = len(differences) - len(differences[:shown])
    listed = "; ".join(differences[:shown] + ([f"and {more} more"] if more else []))
    print(f"FAIL  {name}: {listed}", flush=True)
    return False


def main() -> int:
    args = parse_arguments()
    checks: dict[str, Callable[[Pair], Findings]] = {
        "specs": cases.specs,
        "case-ids": cases.case_ids,
        "inputs": partial(cases.inputs, own_sizes_mib=args.own_sizes),
        "flags": interface.flags,
        "spec-keys": interface.spec_keys,
        "catalogue": interface.catalogue,
        "columns": reports.columns,
        "reports": reports.open_whole,
        "plugin": plugin.example,
    }
    if args.identical:
        checks |= identical.CHECKS
    if unknown := set(args.only or ()) - checks.keys():
        print(f"compat: no check {min(unknown)}; choose from {', '.join(checks)}", file=sys.stderr)
        return 2
    try:
        tree = export(args.revision)
        old = Binary("old", (args.old or build_export(tree)).resolve(strict=True), tree)
        new = Binary("new", (args.new or build_working_tree()).resolve(strict=True), tree)
    except (subprocess.CalledProcessError, OSError) as error:
        print(f"compat: {error}", file=sys.stderr)
        return 2
    # Dumps can be large, and the usual temporary folder may be in memory.
    with TemporaryDirectory(dir=tree.parent) as scratch:
        pair, shown = Pair(old, new, tree, Path(scratch)), None if args.all else SHOWN
        results = [passes(name, checks[name](pair), shown) for name in args.only or checks]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
