"""What is timed, against what, and the speed ratio that each comparison should reach."""

from dataclasses import dataclass

BEST = "best"
"""In place of a format or variant: whichever is fastest on each problem."""


@dataclass(frozen=True)
class Target:
    """benchrun's `format` on `backend` should be `ratio` times as fast as a peer's `variant`."""

    backend: str
    format: str
    peer: str
    variant: str
    ratio: float


@dataclass(frozen=True)
class Work:
    """Problems that benchrun and its peers both solve."""

    name: str
    workloads: tuple[str, ...]
    """The body of a spec's `[[workload]]` for each problem, without `types`."""
    types: tuple[str, ...]
    targets: tuple[Target, ...]
    dump: tuple[str, ...] = ()
    """Flags that leave one case of a problem, whose arrays the peers read."""
    contenders: tuple[str, ...] = ()
    """The formats that benchrun's best is picked from, if not all. Each takes long to validate."""


def on_matrices(workload: str) -> tuple[str, ...]:
    """A matrix that fits the caches, a banded one that does not, and a scattered one."""
    sizes = {"poisson-2d": 65_025, "poisson-3d": 10**6, "power-law": 10**6}
    return tuple(
        f'name = "{workload}"\ngenerators = "{generator}"\nsizes = {rows}'
        for generator, rows in sizes.items()
    )


WORKS = (
    Work(
        name="spmv",
        workloads=on_matrices("spmv"),
        types=("f32", "f64"),
        dump=("--only", "format=csr"),
        contenders=("csr", "hyb"),
        targets=(
            Target("cpu", BEST, "mkl_spmv", "optimized", 0.9),
            Target("opencl", "csr", "viennacl_spmv", "csr", 2.5),
            *(
                Target("opencl", layout, "viennacl_spmv", layout, 1.3)
                for layout in ("csr4", "csr8", "coo", "ell", "hyb", "sliced-ell")
            ),
        ),
    ),
)
