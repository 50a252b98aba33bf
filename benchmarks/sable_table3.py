"""Table III of Bakirov et al. (2016): mean absolute error on catalyst, measured beside the paper's."""

from functools import cache

from adaptsense.online.replay import Plan
from benchmarks.sable_common import FORGETTING, catalyst, mae, parser, print_table

SIZES = tuple(FORGETTING)
PUBLISHED = {
    "sable-0": (0.310, 0.279, 0.361),
    "sable-1": (0.138, 0.147, 0.161),
    "sable-2": (0.023, 0.031, 0.058),
    "sable-4": (0.037, 0.031, 0.052),
    "sable-xv": (0.020, 0.029, 0.049),
    "sable-0-rc": (0.031, 0.045, 0.072),
    "sable-1-rc": (0.026, 0.042, 0.073),
    "sable-2-rc": (0.026, 0.039, 0.073),
    "sable-3-rc": (0.026, 0.046, 0.067),
    "sable-4-rc": (0.021, 0.034, 0.053),
    "sable-xv-rc": (0.018, 0.032, 0.051),
    "sable-retrain": (0.024, 0.028, 0.052),
    "sable-optimal": (0.015, 0.024, 0.040),
}
PAPER = {name: dict(zip(SIZES, row, strict=True)) for name, row in PUBLISHED.items()}


def main() -> None:
    folder = parser(__doc__).parse_args().folder

    @cache
    def measured(name: str, size: int) -> float:
        return mae(*catalyst(folder, size, paper=True), name, Plan(size, batch_size=size))["activity"]

    def excess(name: str, size: int) -> float:
        return measured(name, size) / PAPER[name][size] - 1

    def rows():
        for name, paper in PAPER.items():
            cells = (f"{measured(name, n):.4f} ({paper[n]:.3f}, {excess(name, n):+.1%})" for n in SIZES)
            yield f"`{name}`", *cells
        yield "`last-value`", *(f"{measured('last-value', n):.4f}" for n in SIZES)

    print_table(["MAE (paper, difference)", *(f"Batches of {size}" for size in SIZES)], rows())
    fixed = max(abs(excess(f"sable-{number}", size)) for number in range(3) for size in SIZES)
    print(f"sable-0, sable-1 and sable-2 are within {fixed:.1%} of the paper (target 3%).")
    worst = max(excess(name, size) for name in PAPER for size in SIZES)
    print(f"The worst cell is {worst:.1%} above the paper (target 20%).")
    deployable = [name for name in PAPER if name != "sable-optimal"]
    for size in SIZES:
        error, best = min((measured(name, size), name) for name in deployable)
        published = min(PAPER[name][size] for name in deployable)
        print(f"Best deployable at {size}: {best}, {error:.4f}; the paper's best is {published:.3f}.")


if __name__ == "__main__":
    main()
