"""The likelihood of a pyhf model, for many data sets at once.

A data set is a row in pyhf's order: the counts, then the auxiliary measurements.
"""

import numpy as np
import pyhf

from etmiss.errors import InputError
from etmiss.stats._binning import is_built_here
from etmiss.stats._checks import MAX_BINS, Flags, Floats, check_size
from etmiss.stats._rates import Rates


class Likelihood:
    """−log L up to a constant of the data. ``seen`` marks the bins that count."""

    def __init__(self, model: pyhf.Model) -> None:
        if not isinstance(model, pyhf.Model) or model.config.poi_index is None:
            raise InputError("model must be a pyhf.Model with a parameter of interest")
        if model.batch_size is not None:
            raise InputError("build the pyhf model without batch_size")
        config = model.config
        check_size("bins", config.nmaindata, MAX_BINS)
        self.rates = Rates(model)
        self.n_bins: int = config.nmaindata
        self.seen: Flags = np.ones(self.n_bins, bool)
        self.poi: int = config.poi_index
        self.start: Floats = np.array(config.suggested_init(), float)
        self.fixed: Flags = np.array(config.suggested_fixed())
        self.lower, self.upper = np.array(config.suggested_bounds(), float).T
        self.auxiliary: Floats = np.array(config.auxdata, float)
        self._read_constraints(config)
        # The signal strength has its physical range, whatever the model suggests. So have the free
        # backgrounds of our own models, whose bounds are only there for other tools.
        self.fixed[self.poi], self.lower[self.poi], self.upper[self.poi] = False, 0, np.inf
        if is_built_here(model):
            self.upper[np.setdiff1d(range(config.npars), self.constrained)] = np.inf

        self.background, with_signal = self.rates(np.array([self.nominal(0), self.nominal(1)]))
        self.signal: Floats = with_signal - self.background
        self._check_counts(config)
        self._floor = 1e-5 * np.minimum(self.background, 10)

    def _read_constraints(self, config: pyhf.pdf._ModelConfig) -> None:
        constrained, widths, poisson = [], [], []
        for name in config.auxdata_order:
            parameters = config.param_set(name)
            constrained += range(config.npars)[config.par_slice(name)]
            widths += list(parameters.width())
            poisson += [parameters.pdf_type == "poisson"] * parameters.n_parameters
        self.constrained = np.array(constrained, np.intp)
        self.widths: Floats = np.array(widths, float)
        self._poisson = np.flatnonzero(poisson)
        # An auxiliary measurement expects its parameter, or for a Poisson one that over width².
        self._gain = np.where(poisson, self.widths**-2, 1)

    def _check_counts(self, config: pyhf.pdf._ModelConfig) -> None:
        if self.poi in self.constrained:
            raise InputError("the parameter of interest must be a normfactor")
        for channel, bins in config.channel_slices.items():
            for index in np.flatnonzero(~(self.background[bins] > 0)):
                raise InputError(
                    f"bin {index} of channel {channel!r} has a background of "
                    f"{self.background[bins][index]:g}; merge it with a neighbour, "
                    "as stats.model does"
                )
        if not self.signal.sum() > 0:
            raise InputError("the model has no signal")

    def nominal(self, mu: float) -> Floats:
        """The parameters before any fit, at this signal strength."""
        point = self.start.copy()
        point[self.poi] = mu
        return point

    def expected(self, point: Floats) -> Floats:
        """The Asimov data set of one point."""
        counts, _ = self._positive(self.rates(point[None]))
        return np.concatenate([counts[0], point[self.constrained] * self._gain])

    def sample(self, point: Floats, size: int, rng: np.random.Generator) -> Floats:
        """Toys of the counts and of the auxiliary measurements."""
        counts, auxiliary = np.split(self.expected(point), [self.n_bins])
        measured = rng.normal(auxiliary, self.widths, (size, len(auxiliary)))
        measured[:, self._poisson] = rng.poisson(
            auxiliary[self._poisson], (size, len(self._poisson))
        )
        return np.hstack([rng.poisson(counts, (size, self.n_bins)), measured])

    def __call__(self, points: Floats, data: Floats) -> Floats:
        counts, measured = data[:, : self.n_bins], data[:, self.n_bins :]
        rates, _ = self._positive(self.rates(points))
        means = points[:, self.constrained] * self._gain
        constraints = 0.5 * ((means - measured) / self.widths) ** 2
        own = self._poisson
        constraints[:, own] = poisson_cost(means[:, own], measured[:, own])
        total: Floats = poisson_cost(rates, counts) @ self.seen + constraints.sum(axis=1)
        return total

    def count_terms(self, points: Floats, data: Floats) -> tuple[Floats, Floats]:
        """Slope and curvature of −log L in the expected count of each bin."""
        rates, steepness = self._positive(self.rates(points))
        slope, curvature = _poisson_derivatives(rates, data[:, : self.n_bins])
        return slope * steepness * self.seen, curvature * steepness**2 * self.seen

    def constraint_terms(self, points: Floats, data: Floats) -> tuple[Floats, Floats]:
        """Slope and curvature of the constraints in each parameter."""
        measured, means = data[:, self.n_bins :], points[:, self.constrained] * self._gain
        slope, curvature = np.zeros((2, *points.shape))
        slope[:, self.constrained] = (means - measured) / self.widths**2
        curvature[:, self.constrained] = self.widths**-2
        own = self._poisson
        first, second = _poisson_derivatives(means[:, own], measured[:, own])
        slope[:, self.constrained[own]] = first * self._gain[own]
        curvature[:, self.constrained[own]] = second * self._gain[own] ** 2
        return slope, curvature

    def _positive(self, rates: Floats) -> tuple[Floats, Floats | float]:
        """Counts that level off just above 0, where a shape would extrapolate below it."""
        if (rates >= self._floor).all():
            return rates, 1.0
        fraction = self._floor / (2 * self._floor - np.minimum(rates, self._floor))
        return np.maximum(rates, self._floor * fraction), fraction**2


def poisson_cost(mean: Floats, count: Floats) -> Floats:
    """−log of the Poisson probability over its maximum, which stays precise at large counts."""
    excess = mean - count
    terms: Floats = excess - count * np.log1p(excess / np.where(count > 0, count, 1))
    return terms


def _poisson_derivatives(mean: Floats, count: Floats) -> tuple[Floats, Floats]:
    ratio = count / mean
    # An empty bin has no curvature. A little keeps Newton's step finite.
    return 1 - ratio, np.maximum(ratio, 0.05) / mean
