"""The expected counts of a pyhf model and their derivatives, for many parameter points at once.

In each bin, ν = Σ_samples (nominal + shape shifts) × normalisation factors × free factors.
A parameter is *local* if it is constrained and acts on one bin (``staterror``, ``shapesys``), and
*shared* otherwise. Keeping the two apart makes a fit linear in the number of bins.

Axes are named t (point), s (sample), b (bin), c (channel) and k (systematic).
"""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import pyhf
from scipy import sparse

from etmiss.errors import InputError
from etmiss.stats._checks import Floats, Indices
from etmiss.stats._interpolation import NormFactors, rounded_abs

_LOCAL = ("staterror", "shapesys")


class Slopes(NamedTuple):
    """Derivatives of the expected counts."""

    shared: Floats  # ∂ν_b/∂θ, as (t, shared parameter, b)
    local: Floats  # ∂ν/∂θ in the parameter's own bin, as (t, local parameter)
    bend: Floats  # ∂²ν_b/∂θ², shaped like `shared`


class _Modifier(NamedTuple):
    parameters: Indices
    sample: int
    channel: int
    bins: slice
    data: Any


class Rates:
    """Reads the specification of a model, and checks itself against the model's own counts."""

    def __init__(self, model: pyhf.Model) -> None:
        config = model.config
        self._channels: list[slice] = [config.channel_slices[name] for name in config.channels]
        self._channel_of_bin = np.repeat(
            np.arange(len(self._channels)), [bins.stop - bins.start for bins in self._channels]
        )
        self._nominal = np.zeros((len(config.samples), config.nmaindata))
        modifiers: dict[str, list[_Modifier]] = defaultdict(list)
        parameters = np.arange(config.npars)
        for channel in model.spec["channels"]:
            c = config.channels.index(channel["name"])
            for sample in channel["samples"]:
                s = config.samples.index(sample["name"])
                self._nominal[s, self._channels[c]] = sample["data"]
                for modifier in sample["modifiers"]:
                    own = parameters[config.par_slice(modifier["name"])]
                    entry = _Modifier(own, s, c, self._channels[c], modifier["data"])
                    modifiers[modifier["type"]].append(entry)

        local = [entry.parameters for kind in _LOCAL for entry in modifiers[kind]]
        self.local: Indices = np.unique(np.concatenate([parameters[:0], *local]))
        self.shared: Indices = np.setdiff1d(parameters, self.local)
        self._read_shapes(modifiers.pop("histosys", []))
        self._read_norms(modifiers.pop("normsys", []))
        self._read_factors([entry for entries in modifiers.values() for entry in entries])
        self._check_against(model)
        # The parameters whose interpolation can bend enough to give a minimum on either side.
        lopsided = self._norms[self._norm_factors.lopsided.any(axis=(1, 2))]
        self.bent: Indices = np.union1d(self._shapes, lopsided)

    def _read_shapes(self, entries: list[_Modifier]) -> None:
        self._shapes, rows = _distinct_parameters(entries)
        self._odd, self._even = np.zeros((2, len(self._shapes), *self._nominal.shape))
        for k, (_, s, _, bins, data) in zip(rows, entries, strict=True):
            up, down = np.array(data["hi_data"]), np.array(data["lo_data"])
            self._odd[k, s, bins] = (up - down) / 2
            self._even[k, s, bins] = (up + down) / 2 - self._nominal[s, bins]

    def _read_norms(self, entries: list[_Modifier]) -> None:
        self._norms, rows = _distinct_parameters(entries)
        down, up = np.ones((2, len(self._norms), len(self._nominal), len(self._channels)))
        for k, (_, s, c, _, data) in zip(rows, entries, strict=True):
            down[k, s, c], up[k, s, c] = data["lo"], data["hi"]
        self._norm_factors = NormFactors(down, up)

    def _read_factors(self, entries: list[_Modifier]) -> None:
        """Tabulate the parameters that multiply each sample in each bin, in layers."""
        unit = len(self.local) + len(self.shared)  # the index of a constant 1, for padding
        layers: list[Indices] = []
        depth: dict[tuple[int, int], int] = defaultdict(int)
        for parameters, s, c, bins, _ in entries:
            if depth[s, c] == len(layers):
                layers.append(np.full(self._nominal.shape, unit))
            if len(parameters) not in (1, bins.stop - bins.start):
                raise InputError("a staterror can't span channels: give each channel its own name")
            layers[depth[s, c]][s, bins] = parameters
            depth[s, c] += 1
        self._factors = np.array(layers)

        # Sparse sums that take a derivative from its (layer, s, b) to its parameter.
        n_bins = self._nominal.shape[1]
        owner = self._factors.ravel()
        shared, local = (np.flatnonzero(np.isin(owner, kind)) for kind in (self.shared, self.local))
        shared_rows = np.searchsorted(self.shared, owner[shared]) * n_bins + shared % n_bins
        local_rows = np.searchsorted(self.local, owner[local])
        self._to_shared = _sums(shared_rows, shared, (len(self.shared) * n_bins, owner.size))
        self._to_local = _sums(local_rows, local, (len(self.local), owner.size))
        self.bin_of_local = np.zeros(len(self.local), np.intp)
        self.bin_of_local[local_rows] = local % n_bins
        self._to_bins = _sums(
            self.bin_of_local, np.arange(len(self.local)), (n_bins, len(self.local))
        )

    def _check_against(self, model: pyhf.Model) -> None:
        start = np.array(model.config.suggested_init())
        for reach in (0.9, 1.9):
            point = start + reach * np.linspace(0.3, 1, len(start))
            theirs = np.asarray(model.expected_actualdata(point))
            if not np.allclose(self(point[None])[0], theirs, rtol=1e-4):
                raise InputError(
                    "this pyhf model has custom modifiers, clipping or interpolation codes; "
                    "build it with pyhf's defaults, or fit it with pyhf.infer"
                )

    @property
    def size(self) -> int:
        """About how many numbers one point takes."""
        return int(self._factors.size + len(self.shared) * self._nominal.shape[1])

    def __call__(self, points: Floats) -> Floats:
        """The expected counts, as (t, b)."""
        total: Floats = self.by_sample(points).sum(axis=1)
        return total

    def by_sample(self, points: Floats) -> Floats:
        """The expected counts, as (t, s, b)."""
        shifted, norm, factors = self._parts(points)
        counts: Floats = shifted * norm * factors.prod(axis=1)
        return counts

    def slopes(self, points: Floats) -> Slopes:
        shifted, norm, factors = self._parts(points)
        scale = norm * factors.prod(axis=1)

        # A factor may be 0, so its derivative is the product of the others, not a quotient.
        others = [np.delete(factors, m, axis=1).prod(axis=1) for m in range(len(self._factors))]
        by_factor = (np.stack(others, axis=1) * (shifted * norm)[:, None]).reshape(len(points), -1)
        shared = (by_factor @ self._to_shared).reshape(len(points), len(self.shared), -1)
        bend = np.zeros_like(shared)

        if len(self._shapes):
            rows = np.searchsorted(self.shared, self._shapes)
            _, slope, curvature = rounded_abs(points[:, self._shapes, None])
            even = np.einsum("tsb,ksb->tkb", scale, self._even)
            shared[:, rows] += np.einsum("tsb,ksb->tkb", scale, self._odd) + slope * even
            bend[:, rows] += curvature * even
        if len(self._norms):
            rows = np.searchsorted(self.shared, self._norms)
            alpha = points[:, self._norms, None, None]
            counts, value = shifted * scale, self._norm_factors(alpha)
            for order, target in ((1, shared), (2, bend)):
                relative = self._norm_factors(alpha, order) / value
                for c, bins in enumerate(self._channels):
                    target[:, rows, bins] += relative[..., c] @ counts[..., bins]
        return Slopes(shared, by_factor @ self._to_local, bend)

    def sum_in_bins(self, values: Floats) -> Floats:
        """Add up (t, local parameter) to (t, b)."""
        sums: Floats = values @ self._to_bins
        return sums

    def _parts(self, points: Floats) -> tuple[Floats, Floats | float, Floats]:
        shifted = self._nominal[None]
        if len(self._shapes):
            alpha = points[:, self._shapes]
            shifted = shifted + np.tensordot(alpha, self._odd, axes=1)
            shifted += np.tensordot(rounded_abs(alpha)[0], self._even, axes=1)
        norm: Floats | float = 1.0
        if len(self._norms):
            by_channel = self._norm_factors(points[:, self._norms, None, None]).prod(axis=1)
            norm = by_channel[..., self._channel_of_bin]
        padded = np.concatenate([points, np.ones((len(points), 1))], axis=1)
        return shifted, norm, padded.take(self._factors, axis=1)


def _distinct_parameters(entries: list[_Modifier]) -> tuple[Indices, Indices]:
    parameters = np.array([entry.parameters[0] for entry in entries], np.intp)
    return np.unique(parameters, return_inverse=True)


def _sums(targets: Indices, sources: Indices, shape: tuple[int, int]) -> sparse.csr_array:
    """The matrix M for which ``values @ M`` adds each source to its target."""
    return sparse.csr_array((np.ones(len(targets)), (sources, targets)), shape=shape[::-1])
