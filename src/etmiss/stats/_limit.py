"""The CLs upper limit on the signal strength."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyhf

from etmiss.stats._asymptotic import Asymptotic
from etmiss.stats._checks import check_cl
from etmiss.stats._coupling import Scaling, as_scaling
from etmiss.stats._display import Result, Rows, method_of, notes_on, span
from etmiss.stats._experiment import Experiment, Kind
from etmiss.stats._scan import Crossings, Scan
from etmiss.stats._toys import Toys, check_toys, toys_needed


@dataclass(frozen=True)
class CouplingLimit:
    """An `UpperLimit` on κ = g/g_SM."""

    observed: float | None
    expected: tuple[float, ...]


@dataclass(frozen=True, repr=False)
class UpperLimit(Result):
    """An upper limit on the signal strength μ.

    Attributes
    ----------
    observed
        The limit from the data. ``None`` without data, and when blind.
    expected
        The limits expected for μ = 0, at −2σ, −1σ, the median, +1σ and +2σ.
    kind
        ``"observed"``, ``"expected"`` or ``"blind"``.
    toys
        The number of toys, or 0 for the asymptotic formulae.
    coupling
        The same limits on κ, by ``scaling``.
    scan
        CLs against μ.
    """

    observed: float | None
    expected: tuple[float, ...]
    cl: float
    kind: Kind
    toys: int
    scaling: Scaling | None
    coupling: CouplingLimit | None
    scan: Scan = field(repr=False, compare=False)

    def _summary(self) -> tuple[str, Rows, list[str]]:
        columns = [("", "observed", "expected for μ = 0", "±1σ", "±2σ")]
        for name, limit in (("μ", self), ("κ", self.coupling)):
            if limit is not None:
                band = limit.expected
                observed = "none" if limit.observed is None else f"< {limit.observed:.3g}"
                columns.append(
                    (name, observed, f"< {band[2]:.3g}", span(*band[1::2]), span(*band[::4]))
                )
        title = f"Upper limit at {100 * self.cl:g}% CL (CLs, {method_of(self.toys)})"
        return title, list(zip(*columns, strict=True)), notes_on(self.kind, self.scaling)


def upper_limit(
    model: pyhf.Model,
    data: Any = None,
    *,
    cl: float = 0.95,
    scaling: str | Scaling | None = "g2",
    blind: bool = False,
    toys: int | None = None,
    seed: int = 0,
) -> UpperLimit:
    """The CLs upper limit on the signal strength, from the test statistic q̃_μ.

    Parameters
    ----------
    model
        From `model`, or any pyhf model with the standard modifiers.
    data
        A histogram or an array of counts, or a mapping from channel to either. Without data the
        result is the expected one.
    cl
        The confidence level.
    scaling
        How μ depends on the coupling: ``"g2"``, ``"g4"``, ``"width"``, a `Scaling`, or ``None``
        for a result in μ alone.
    blind
        Ignore the data in the signal-like bins. The others still constrain the background.
    toys
        The number of toys, or 0 for the asymptotic formulae. By default, toys are used only where
        the counts are low.
    seed
        Seeds the toys.

    Examples
    --------
    >>> from etmiss import stats
    >>> model = stats.model(signal=[0.5], backgrounds={"WW": [100]})
    >>> stats.upper_limit(model, data=[100])
    Upper limit at 95% CL (CLs, asymptotic)
                          μ             κ
      observed            < 41.8        < 6.47
      expected for μ = 0  < 41.8        < 6.47
      ±1σ                 29.6 to 59.6  5.44 to 7.72
      ±2σ                 21.8 to 82.3  4.67 to 9.07
      μ = κ², with κ = g/g_SM
    """
    check_cl(cl)
    check_toys(toys, seed)
    scaling = as_scaling(scaling)
    experiment = Experiment(model, data, blind)
    row = experiment.data_or_asimov(0)
    asymptotic = Asymptotic.of(experiment, row)
    step = experiment.resolution(0)

    crossings = Crossings(asymptotic.cls, cl, 0, step, toys=False)
    limits = [crossings.upper(curve) for curve in range(6)]
    toys = toys_needed(toys, experiment, 0, limits[3])
    if toys:
        strengths = [0, 0, 0, 0, asymptotic.best, *limits, 1.5 * max(limits)]
        pool = Toys(experiment, row, strengths, toys, seed)
        crossings = Crossings(pool.cls, cl, 0, step, toys=True)
        limits = [crossings.upper(curve) for curve in range(6)]
    else:
        # The band stays smooth in a plot where an excess puts the observed limit far beyond it.
        for end in (max(limits), limits[-1]):
            crossings.fill(np.linspace(0, 1.15 * end, 31))

    has_data = experiment.kind == "observed"
    coupling = None
    if scaling is not None:
        kappa = [scaling.coupling(mu) for mu in limits]
        coupling = CouplingLimit(kappa[0] if has_data else None, tuple(kappa[1:]))
    mu, cls = crossings.curves()
    return UpperLimit(
        observed=limits[0] if has_data else None,
        expected=tuple(limits[1:]),
        cl=float(cl),
        kind=experiment.kind,
        toys=toys,
        scaling=scaling,
        coupling=coupling,
        scan=Scan(mu, cls[:, 0] if has_data else None, cls[:, 1:]),
    )
