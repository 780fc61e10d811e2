import re

import numba
import numpy as np

from etmiss._jit import OPTIONS
from etmiss.lsl import _relabel, _rho_kernel, _statistic
from etmiss.lsl._background import read_background
from etmiss.lsl._blocks import collect, make_blocks, make_lists
from etmiss.lsl._experiment import Experiment
from etmiss.lsl._inputs import Columns

POINTS = np.random.default_rng(0).normal(size=(300, 2))


def optimised_code(function, *arguments):
    compiled = numba.njit(**OPTIONS)(function.py_func)
    compiled.compile(tuple(map(numba.typeof, arguments)))
    return compiled.inspect_llvm(compiled.signatures[0])


def on_vectors(instruction, code):
    return re.search(rf"= {instruction} (\w+ )*<\d+ x ", code)


def test_the_loops_over_events_and_bins_are_vectorised():
    code = optimised_code(collect, make_blocks(POINTS), POINTS, np.ones(8), 9, make_lists(300))
    assert on_vectors("fmul", code)
    near = _rho_kernel.workspace(300, 15, False)
    scan = _rho_kernel.Scan(1, 15, 1.0, 0.0, 1.0, 1.0)
    code = optimised_code(_rho_kernel._open_bins, near, near.below, scan, near.below, np.arange(1))
    assert on_vectors("fdiv", code)


def test_the_loops_over_toys_are_vectorised():
    background = read_background(Columns(POINTS, POINTS, None), POINTS[50:], 0.2)
    toys = Experiment(POINTS[:50], background).toys
    counts, out = np.empty((1, 2, 32), np.float32), np.empty(1)
    code = optimised_code(_statistic.average_ratio, toys.table, counts, False, out, out)
    assert on_vectors("fadd", code)
    assert on_vectors("fcmp", code)
    assert on_vectors(
        "xor", optimised_code(_relabel.relabel, toys.sizes, toys.local, np.uint64(0), counts)
    )
