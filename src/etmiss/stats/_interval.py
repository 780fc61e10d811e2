"""The two-sided interval on the signal strength."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import pyhf

from etmiss.stats._asymptotic import Asymptotic
from etmiss.stats._checks import Floats, check_cl, check_known
from etmiss.stats._coupling import Scaling, as_scaling
from etmiss.stats._display import Result, Rows, method_of, notes_on, span
from etmiss.stats._experiment import Experiment, Kind
from etmiss.stats._scan import Crossings, Scan
from etmiss.stats._toys import Toys, check_toys, toys_needed

Method = Literal["likelihood", "cls"]

METHODS = {"likelihood": "profile likelihood", "cls": "CLs against the Standard Model"}


@dataclass(frozen=True)
class CouplingInterval:
    """An `Interval` on κ = g/g_SM."""

    lower: float
    upper: float
    best: float
    expected: tuple[float, float]


@dataclass(frozen=True, repr=False)
class Interval(Result):
    """A two-sided interval on the signal strength μ.

    Attributes
    ----------
    lower, upper, best
        The interval and the best fit. They are the expected ones unless ``kind`` is
        ``"observed"``.
    expected
        The interval of the Asimov data for μ = 1.
    kind
        ``"observed"``, ``"expected"`` or ``"blind"``.
    toys
        The number of toys behind ``lower`` and ``upper``, or 0 for the asymptotic formulae.
    coupling
        The same numbers for κ, by ``scaling``.
    scan
        −2 log of the profile likelihood ratio against μ.
    """

    lower: float
    upper: float
    best: float
    expected: tuple[float, float]
    cl: float
    kind: Kind
    method: Method
    toys: int
    scaling: Scaling | None
    coupling: CouplingInterval | None
    scan: Scan = field(repr=False, compare=False)

    def _summary(self) -> tuple[str, Rows, list[str]]:
        columns = [("", "observed", "best fit", "expected for μ = 1")]
        for name, found in (("μ", self), ("κ", self.coupling)):
            if found is not None:
                observed = span(found.lower, found.upper), f"{found.best:.3g}"
                if self.kind != "observed":
                    observed = "none", "none"
                columns.append((name, *observed, span(*found.expected)))
        how = f"{METHODS[self.method]}, {method_of(self.toys)}"
        title = f"Interval at {100 * self.cl:g}% CL ({how})"
        return title, list(zip(*columns, strict=True)), notes_on(self.kind, self.scaling)


def interval(
    model: pyhf.Model,
    data: Any = None,
    *,
    cl: float = 0.95,
    method: Method = "likelihood",
    scaling: str | Scaling | None = "g2",
    blind: bool = False,
    toys: int | None = None,
    seed: int = 0,
) -> Interval:
    """The two-sided confidence interval on the signal strength.

    Parameters
    ----------
    model, data, cl, scaling, blind, toys, seed
        As for `upper_limit`.
    method
        ``"likelihood"`` inverts the profile likelihood ratio t̃_μ, as Feldman and Cousins do.
        ``"cls"`` keeps each μ that CLs does not exclude against the Standard Model, μ = 1.

    Examples
    --------
    >>> from etmiss import stats
    >>> model = stats.model(signal=[20, 80], backgrounds={"WW": [900, 150]})
    >>> found = stats.interval(model, data=[930, 221])
    >>> print(f"{found.coupling.lower:.2f} < g/g_SM < {found.coupling.upper:.2f}")
    0.74 < g/g_SM < 1.13
    """
    check_cl(cl)
    check_known("method", method, METHODS)
    check_toys(toys, seed)
    scaling = as_scaling(scaling)
    experiment = Experiment(model, data, blind)
    has_data = experiment.kind == "observed"
    expected = _construct(experiment, experiment.asimov(1), cl, method, toys, seed)
    found = (
        _construct(experiment, experiment.data, cl, method, toys, seed) if has_data else expected
    )

    coupling = None
    if scaling is not None:
        kappa = scaling.coupling
        coupling = CouplingInterval(
            kappa(found.lower),
            kappa(found.upper),
            kappa(found.fits.best),
            (kappa(expected.lower), kappa(expected.upper)),
        )
    mu = np.union1d(found.grid(), expected.grid())
    return Interval(
        lower=found.lower,
        upper=found.upper,
        best=found.fits.best,
        expected=(expected.lower, expected.upper),
        cl=float(cl),
        kind=experiment.kind,
        method=method,
        toys=found.toys,
        scaling=scaling,
        coupling=coupling,
        scan=Scan(mu, found.curve(mu) if has_data else None, expected.curve(mu)),
    )


class _Construction(NamedTuple):
    lower: float
    upper: float
    toys: int
    fits: Asymptotic

    def grid(self) -> Floats:
        margin = 0.3 * (self.upper - self.lower)
        return np.linspace(max(self.lower - margin, 0), self.upper + margin, 21)

    def curve(self, grid: Floats) -> Floats:
        return np.array([self.fits.t(mu) for mu in grid.tolist()])


def _construct(
    experiment: Experiment, data: Floats, cl: float, method: Method, toys: int | None, seed: int
) -> _Construction:
    asymptotic = Asymptotic.of(experiment, data)
    centre = asymptotic.best if method == "likelihood" else 1.0
    step = experiment.resolution(centre)
    lower, upper = ends(asymptotic, method, cl, centre, step)
    toys = toys_needed(toys, experiment, lower, upper)
    if toys:
        reach = max(upper - lower, 2 * step)
        strengths = np.linspace(max(lower - reach / 2, 0), upper + reach, 10).tolist()
        pool = Toys(experiment, data, [centre, lower, *strengths], toys, seed)
        lower, upper = ends(pool, method, cl, centre, step)
    return _Construction(lower, upper, toys, asymptotic)


def ends(
    tests: Asymptotic | Toys, method: Method, cl: float, centre: float, step: float
) -> tuple[float, float]:
    """The least and the greatest μ that a test accepts."""
    log_p = tests.two_sided if method == "likelihood" else tests.against_standard_model
    crossings = Crossings(log_p, cl, centre, step, toys=isinstance(tests, Toys))
    return crossings.lower(), crossings.upper()
