"""The linear fit of the nuisance parameters that the observation and every toy get alike.

It starts where the full fit ended. Each toy has its own draw of the priors' centres.
"""

import zlib
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from etmiss.lsl._inputs import Floats
from etmiss.lsl._nuisances import Fit
from etmiss.lsl._pool import Pool
from etmiss.lsl._relabel import BATCH, Counts


class LinearFit:
    """For a batch of toys at once. `response` is (cells, parameters): d yield / d parameter."""

    def __init__(self, fit: Fit, pool: Pool, response: Floats) -> None:
        bin_of, expected, variance = pool.bins, pool.expected, pool.variance
        floating = fit.widths > 0
        self._names = [name for name, free in zip(fit.names, floating, strict=True) if free]
        self._precision = 1 / fit.widths[floating]
        self.observed_centres = -fit.values[floating] * self._precision
        self._bin_of = bin_of
        cells, bins = len(bin_of), len(fit.bins)
        self._binning = csr_array(
            (np.ones(cells, np.float32), (bin_of, np.arange(cells))), shape=(bins, cells)
        )
        self._slopes = fit.slopes[:, floating]
        derivatives = self._slopes * (self._binning @ expected)[:, None]
        self._weighted = derivatives.T / np.maximum(self._binning @ variance, 1e-300)
        self._covariance = np.linalg.inv(self._weighted @ derivatives + np.diag(self._precision**2))
        self._seen = self._slopes[bin_of] * expected[:, None]
        # What a parameter does within the bins can't be fitted, but the fit's error shows there.
        unseen = response[:, floating] - self._slopes[bin_of] * pool.reference[:, None]
        self._unseen = csr_array(unseen.astype(np.float32))

    def absorbed_variance(self, members: csr_array) -> Floats:
        """How much of the variance of each sphere's excess the fit takes away, or adds."""
        seen, unseen = members @ self._seen, members @ self._unseen.toarray()
        return np.asarray(np.sum((seen - unseen) @ self._covariance * (seen + unseen), axis=1))

    def draw_centres(self, seed: Sequence[int]) -> Floats:
        """The priors' centres in a batch, in sigmas. Channels that share a name share the draw."""
        keys = [zlib.crc32(name.encode()) for name in self._names]
        draws = [np.random.default_rng([*seed, key]).normal(size=BATCH) for key in keys]
        return np.reshape(draws, (len(keys), BATCH))

    def apply(self, counts: Counts, centres: Floats) -> None:
        """Fit each toy, and change its simulated weights in place."""
        if self._names:
            binned = (self._binning @ counts.reshape(len(counts), -1)).astype(np.float64)
            excess = binned[:, :BATCH] - binned[:, BATCH:]
            pulls = self._weighted @ excess + self._precision[:, None] * centres
            steps = self._covariance @ pulls
            factors = np.maximum(1 + self._slopes @ steps, 0.05).astype(np.float32)
            counts[:, 1] *= factors[self._bin_of]
            counts[:, 1] += self._unseen @ steps.astype(np.float32)
