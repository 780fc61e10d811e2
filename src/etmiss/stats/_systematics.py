"""Systematic uncertainties, as users declare them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from etmiss.errors import InputError
from etmiss.stats._checks import floats


@dataclass(frozen=True)
class Normalisation:
    """An uncertainty on the rate of samples. Systematics of one name are fully correlated.

    Attributes
    ----------
    size
        The relative uncertainty, such as 0.1 for ±10%, or the factors at −1σ and +1σ, such as
        ``(0.9, 1.15)``.
    samples, channels
        The names that it acts on, where the signal is ``"signal"``. By default all.
    """

    name: str
    size: float | tuple[float, float]
    samples: Sequence[str] | None = None
    channels: Sequence[str] | None = None

    def __post_init__(self) -> None:
        size = floats(f"the size of {self.name!r}", self.size)
        relative = np.isscalar(self.size) and 0 <= size[0] < 1
        if not (relative or (len(size) == 2 and np.all((size > 0) & np.isfinite(size)))):
            raise InputError(
                f"the size of {self.name!r} must be a fraction below 1, such as 0.1 for ±10%, or "
                f"two positive factors (down, up), such as (0.5, 2); got {self.size!r}"
            )
        if len(size) == 2 and size.max() <= 0.5:
            raise InputError(
                f"the two sizes of {self.name!r} are factors on the rate, not errors: for "
                f"−{size[0]:.0%} and +{size[1]:.0%}, give {1 - size[0]:g} and {1 + size[1]:g}"
            )
        for key in ("samples", "channels"):
            if isinstance(names := getattr(self, key), str):
                object.__setattr__(self, key, (names,))

    @property
    def factors(self) -> tuple[float, float]:
        """The factors at −1σ and +1σ."""
        size = floats(self.name, self.size).tolist()
        return (1 - size[0], 1 + size[0]) if len(size) == 1 else (size[0], size[1])

    def acts_on(self, sample: str, channel: str) -> bool:
        """Whether it changes this sample in this channel."""
        return (self.samples is None or sample in self.samples) and (
            self.channels is None or channel in self.channels
        )


@dataclass(frozen=True)
class Shape:
    """An uncertainty given by templates from varied weights or shifted objects.

    It changes both shape and rate. Systematics of one name are fully correlated.

    Attributes
    ----------
    up, down
        The templates at +1σ and −1σ of each sample that changes, in the form of the nominal ones.
        Without ``down``, a bin's rise is mirrored as a ratio, and its fall as a difference.
    """

    name: str
    up: Mapping[str, Any]
    down: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        for side in (self.up, self.up if self.down is None else self.down):
            if not (isinstance(side, Mapping) and side and side.keys() == self.up.keys()):
                raise InputError(
                    f"up and down of {self.name!r} must map the same sample names to templates"
                )
