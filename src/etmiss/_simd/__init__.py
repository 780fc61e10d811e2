"""Formulas written as for NumPy arrays, compiled to run on several points at once.

A formula is called once with `Lanes` in place of numbers, which records its arithmetic on a
`Tape`. numba then compiles the tape as one loop of vector instructions. Its own loop vectoriser
gives up on code of this length, and on ``exp`` or ``arctan`` without Intel's maths library.
"""

from etmiss._simd.lanes import BranchError, Lanes, Real, Tape
from etmiss._simd.program import LANES, Program, compile_tape, run

__all__ = ["LANES", "BranchError", "Lanes", "Program", "Real", "Tape", "compile_tape", "run"]
