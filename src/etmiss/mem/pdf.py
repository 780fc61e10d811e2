"""Parton densities, read from grids in the LHAPDF 6 format (arXiv:1412.7420)."""

import functools
import gzip
import hashlib
import os
import re
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from etmiss.errors import InputError, ReadError

_DEFAULT = Path(__file__).with_name("pdf_data") / "NNPDF23_lo_as_0130_qed_0000.dat.gz"
_GLUON = 21


class _Subgrid(NamedTuple):
    """The knots between two flavour thresholds. ``xf`` has the axes (x, scale, flavour)."""

    log_x: NDArray[np.float64]
    log_scale: NDArray[np.float64]
    flavours: list[int]
    xf: NDArray[np.float64]


@dataclass(frozen=True)
class PDF:
    """The parton densities of a proton. Make one with :meth:`default` or :meth:`from_lhapdf`.

    Examples
    --------
    >>> xf = PDF.default().tabulate(scale=80.4, log_x=np.log([0.01, 0.1]))
    >>> xf[21].round(2)
    array([7.92, 0.89])
    """

    name: str = field(compare=False)
    _digest: str = field(repr=False)
    _subgrids: tuple[_Subgrid, ...] = field(repr=False, compare=False)

    @staticmethod
    @functools.cache
    def default() -> "PDF":
        """NNPDF2.3 LO with αs(m_Z) = 0.130 (arXiv:1308.0598), MadGraph's default."""
        return PDF.from_lhapdf(_DEFAULT)

    @classmethod
    def from_lhapdf(cls, path: str | os.PathLike[str], member: int | None = None) -> "PDF":
        """Read a grid. LHAPDF itself is not needed.

        Parameters
        ----------
        path
            One member's ``.dat`` or ``.dat.gz`` file, or the folder of a set.
        member
            Which member to take from a folder. The default is 0, the central one.
        """
        file = Path(path).expanduser()
        if file.is_dir():
            file /= f"{file.resolve().name}_{member or 0:04}.dat"
        elif member is not None:
            raise InputError(f"member={member} needs the folder of a PDF set, and {file} is none")
        try:
            content = file.read_bytes()
            content = gzip.decompress(content) if file.suffix == ".gz" else content
            subgrids = _parse(content.decode(errors="replace"))
        except OSError as error:
            raise ReadError(f"can't read the PDF grid {file}: {error.strerror or error}") from None
        except (ValueError, EOFError, zlib.error) as error:
            raise ReadError(
                f"{file} is not a whole LHAPDF 6 grid ({error}); "
                "give a member's .dat file or the folder of a set"
            ) from None
        name = file.name.removesuffix(".gz").removesuffix(".dat")
        return cls(name, hashlib.sha256(content).hexdigest(), subgrids)

    def tabulate(self, scale: float, log_x: ArrayLike) -> dict[int, NDArray[np.float64]]:
        """x·f(x) of each parton in the grid, by PDG id, interpolated with local cubics.

        Negative values become 0, since a weight is a probability density. Below the grid's
        smallest x the values are frozen, and from x = 1 on they are 0.

        Parameters
        ----------
        scale
            The factorisation scale in GeV. It must lie within the grid.
        log_x
            Natural logarithms of the momentum fraction.
        """
        low, high = np.exp([self._subgrids[0].log_scale[0], self._subgrids[-1].log_scale[-1]])
        if not low * (1 - 1e-12) <= scale <= high * (1 + 1e-12):
            raise InputError(
                f"the PDF {self.name} covers scales from {low:g} to {high:g} GeV, not {scale:g}"
            )
        log_scale, log_x = np.log(scale), np.asarray(log_x, dtype=np.float64)
        thresholds = [grid.log_scale[0] for grid in self._subgrids[1:]]
        grid = self._subgrids[np.searchsorted(thresholds, log_scale, side="right")]

        at_scale = _interpolate(grid.log_scale, grid.xf.swapaxes(0, 1), np.array([log_scale]))[0]
        xf = _interpolate(grid.log_x, at_scale, log_x.ravel())
        xf[(xf < 0) | (log_x.reshape(-1, 1) >= 0)] = 0
        return {pdg: xf[:, i].reshape(log_x.shape) for i, pdg in enumerate(grid.flavours)}

    def __reduce_ex__(self, protocol: Any) -> Any:
        # Every task for a worker carries its PDF, and workers have the default one on disk.
        return (PDF.default, ()) if self == PDF.default() else super().__reduce_ex__(protocol)


def _interpolate(
    knots: NDArray[np.float64], values: NDArray[np.float64], points: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Lagrange's polynomial through the four knots around each point, along the first axis."""
    points = np.clip(points, knots[0], knots[-1])
    count = min(4, len(knots))
    first = np.clip(np.searchsorted(knots, points) - 2, 0, len(knots) - count)
    near = first + np.arange(count)[:, None]
    weights = np.ones(near.shape)
    for shift in range(1, count):
        other = knots[np.roll(near, shift, axis=0)]
        weights *= (points - other) / (knots[near] - other)
    result: NDArray[np.float64] = np.einsum("kn,kn...->n...", weights, values[near])
    return result


def _parse(text: str) -> tuple[_Subgrid, ...]:
    text = re.sub(r"#.*", "", text)
    _header, *blocks = re.split(r"^\s*---\s*$", text, flags=re.MULTILINE)
    if len(blocks) < 2 or blocks[-1].strip():
        raise ValueError("it does not end with a block of values between two '---' lines")
    return tuple(_parse_subgrid(block) for block in blocks[:-1])


def _parse_subgrid(block: str) -> _Subgrid:
    x, scale, flavours, xf = (
        np.array(part.split(), dtype=np.float64) for part in block.strip().split("\n", 3)
    )
    if xf.size != x.size * scale.size * flavours.size or not np.isfinite(xf).all():
        raise ValueError("a block lacks a finite value for each x, scale and flavour")
    if not all(knots.size > 1 and (np.diff(knots, prepend=0) > 0).all() for knots in (x, scale)):
        raise ValueError("its knots are not positive and increasing")
    return _Subgrid(
        np.log(x),
        np.log(scale),
        [int(pdg) or _GLUON for pdg in flavours],
        xf.reshape(x.size, scale.size, flavours.size),
    )
