"""The discovery significance."""

import math
from dataclasses import dataclass
from typing import Any

import pyhf
from scipy.special import ndtri_exp

from etmiss.stats._asymptotic import Asymptotic
from etmiss.stats._display import Result, Rows, method_of, notes_on
from etmiss.stats._experiment import Experiment, Kind
from etmiss.stats._toys import Toys, check_toys, toys_needed


@dataclass(frozen=True, repr=False)
class Significance(Result):
    """How strongly the background alone is rejected.

    Attributes
    ----------
    observed, p_value
        The one-sided significance of the data, 0 for a deficit, and its p-value. Both are ``None``
        without data, and when blind.
    expected
        The median significance for μ = 1.
    kind
        ``"observed"``, ``"expected"`` or ``"blind"``.
    toys
        The number of toys, or 0 for the asymptotic formulae.
    """

    observed: float | None
    p_value: float | None
    expected: float
    kind: Kind
    toys: int

    def _summary(self) -> tuple[str, Rows, list[str]]:
        observed = "none"
        if self.observed is not None:
            observed = f"{self.observed:.2f}σ (p = {self.p_value:.2g})"
        rows: Rows = [("observed", observed), ("expected for μ = 1", f"{self.expected:.2f}σ")]
        return f"Discovery significance ({method_of(self.toys)})", rows, notes_on(self.kind)


def significance(
    model: pyhf.Model,
    data: Any = None,
    *,
    blind: bool = False,
    toys: int | None = None,
    seed: int = 0,
) -> Significance:
    """The significance of an excess over the background, from the test statistic q₀.

    Parameters
    ----------
    model, data, blind, toys, seed
        As for `upper_limit`.

    Examples
    --------
    >>> from etmiss import stats
    >>> stats.significance(stats.model(signal=[50], backgrounds={"WW": [100]}), data=[130])
    Discovery significance (asymptotic)
      observed            2.87σ (p = 0.0021)
      expected for μ = 1  4.65σ
    """
    check_toys(toys, seed)
    experiment = Experiment(model, data, blind)
    row = experiment.data_or_asimov(1)
    asymptotic = Asymptotic.of(experiment, row)
    log_p = asymptotic.discovery()
    toys = toys_needed(toys, experiment, 0, max(asymptotic.best, 1))
    if toys:
        strengths = [0, 0.5, 1, asymptotic.best / 2, asymptotic.best]
        log_p = Toys(experiment, row, strengths, toys, seed).discovery()
    observed, expected = (max(0.0, -float(z)) for z in ndtri_exp(log_p))
    if experiment.kind != "observed":
        return Significance(None, None, expected, experiment.kind, toys)
    return Significance(observed, math.exp(log_p[0]), expected, experiment.kind, toys)
