"""The SUSY study of the LSL paper from the shipped samples: Figures 1 to 9, and the tables.

python benchmarks/papers/susy.py [--out DIR]
"""

import sys
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

import click
import matplotlib.pyplot as plt
import susy_checks
import susy_points
from _measure import print_table
from matplotlib.figure import Figure
from susy_events import PAPER_LUMINOSITY
from susy_reach import (
    AMSB,
    GMSB,
    LUMINOSITIES,
    MSUGRA,
    Contours,
    all_contours,
    ratios,
    reach_figure,
    table,
)

from etmiss.plot._style import _STYLE


def figures(contours: Contours) -> Iterator[Figure]:
    """In the paper's order."""
    yield susy_points.rho_figure()
    yield susy_points.n_b_figure()
    yield reach_figure(contours, MSUGRA, [PAPER_LUMINOSITY], ["inclusive"])
    channels = ["zero_lepton", "one_lepton", "combined"]
    yield reach_figure(contours, MSUGRA, [PAPER_LUMINOSITY], channels)
    yield reach_figure(contours, MSUGRA, LUMINOSITIES, ["inclusive"])
    yield reach_figure(contours, AMSB, [PAPER_LUMINOSITY], ["inclusive"])
    yield reach_figure(contours, AMSB, LUMINOSITIES, ["inclusive"])
    yield reach_figure(contours, GMSB, LUMINOSITIES, ["inclusive"])
    yield susy_points.distortion_figure()


@click.command(help=__doc__.splitlines()[0])
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), default="build/susy-figures"
)
def main(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    print_table(*susy_checks.yields())
    print_table(*susy_checks.losses())
    print(susy_points.false_alarms(), end="\n\n")
    contours = all_contours()
    print_table(*table(contours))
    print_table(*ratios(contours))
    with plt.style.context(_STYLE):
        for number, figure in enumerate(figures(contours), start=1):
            figure.savefig(out / f"susy_{number}.png", dpi=90)


if __name__ == "__main__":
    main()
