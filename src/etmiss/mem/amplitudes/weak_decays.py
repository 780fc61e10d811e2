"""A heavy fermion and its antiparticle that each decay through a W, as top quarks and τs do."""

from typing import Any

import numpy as np

from etmiss._simd import Real
from etmiss.mem._kernels.lorentz import Four
from etmiss.mem.amplitudes.spinors import Complex, Spinor, sigma, sigma_bar
from etmiss.mem.amplitudes.standard_model import off_shell


class DecayingPair:
    """The spinors that stand for the two decays in a production amplitude Ū Γ V.

    A Fierz identity turns t → b ℓ⁺ ν into ū(b)|ν⟩ [ℓ⁺|(t̸ + m), on shell or off. The first factor
    squares to 2 b·ν whatever the mass of the b. The second is Ū, so the ℓ⁺ alone carries the spin.

    Each decay is given as (heir, analyser, other): (b, ℓ⁺, ν) for a top, (ν_τ, ν̄, ℓ⁻) for a τ⁻.

    Attributes
    ----------
    fermion, antifermion
        The momenta of the two.
    decays
        The factor that completes |Ū Γ V|², but for the propagators of the pair itself.
    """

    def __init__(
        self,
        decay: tuple[Four, Four, Four],
        antidecay: tuple[Four, Four, Four],
        mass: Real,
        parameters: Any,
    ) -> None:
        self.fermion, analyser, numerator, denominator = _decay(*decay, parameters)
        self.antifermion, antianalyser, antinumerator, antidenominator = _decay(
            *antidecay, parameters
        )
        self.decays = numerator * antinumerator / (denominator * antidenominator)

        row, column = [z.conjugate() for z in analyser.components], antianalyser.components
        slashed, antislashed = sigma(self.fermion), sigma(-self.antifermion)
        # Ū and V in two halves each, named after the chirality of the current that they enter
        self._u_right = [mass * z for z in row]
        self._v_right = [mass * z for z in column]
        self._u_left = [row[0] * slashed[0][i] + row[1] * slashed[1][i] for i in (0, 1)]
        self._v_left = [line[0] * column[0] + line[1] * column[1] for line in antislashed]

    def transverse_current(self, i: int, left: Complex = 1.0, right: Complex = 1.0) -> Complex:
        """Ū ε̸ (left P_L + right P_R) V / √2, for the circular polarisation ``i`` along z."""
        return left * (self._u_left[i] * self._v_left[1 - i]) - right * (
            self._u_right[i] * self._v_right[1 - i]
        )

    def longitudinal_current(self, k: Four) -> Complex:
        """Ū k̸ V, for a k with no transverse part."""
        return sum(self._diagonal(i, sigma_bar(k)[i][i], sigma(k)[i][i]) for i in (0, 1))

    def exchange(self, i: int, q: Four, mass: Real) -> Complex:
        """Ū ε̸ (q̸ + m) ε̸* V / 2, for the circular polarisation ``i`` along z."""
        flips = self._u_right[i] * self._v_left[i] + self._u_left[i] * self._v_right[i]
        return self._diagonal(i, sigma_bar(q)[i][i], sigma(q)[i][i]) - mass * flips

    def _diagonal(self, i: int, left: Real, right: Real) -> Complex:
        return left * (self._u_left[i] * self._v_left[i]) + right * (
            self._u_right[i] * self._v_right[i]
        )


def _decay(
    heir: Four, analyser: Four, other: Four, parameters: Any
) -> tuple[Four, Spinor, Real, Real]:
    """The parent's momentum, the analyser's spinor, and what else is in |M|², as a fraction."""
    w, spinor = analyser + other, Spinor.of(analyser)
    numerator = 2 * parameters.gw**4 * np.maximum(heir @ other, 0.0)
    return (
        heir + w,
        spinor,
        numerator,
        spinor.norm * off_shell(w.mass2, parameters.mw, parameters.ww),
    )
