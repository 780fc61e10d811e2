import math

import numba
import numpy as np
import pytest

from etmiss._simd import BranchError, Tape, compile_tape

FORMULAS = {
    "exp": lambda x, y: np.exp(20 * x),
    "log": lambda x, y: np.log(np.exp(30 * x) * abs(y)),
    "sin": lambda x, y: np.sin(5 * x),
    "cos": lambda x, y: np.cos(5 * x),
    "tan": lambda x, y: np.tan(x),
    "arctan": lambda x, y: np.arctan(x / y),
    "arctan2": lambda x, y: np.arctan2(x, y),
    "arccos": lambda x, y: np.arccos(np.clip(x, -1.0, 1.0)),
    "powers": lambda x, y: x**5 * abs(y) ** -1.5 + abs(x) ** 0.3 + 2.0**y,
    "choice": lambda x, y: np.where((x < y) & ~(x > 0.5) | (y <= -1), x, np.maximum(y, 0.1)),
    "complex": lambda x, y: abs((2 - (x + 1j * y) * (y - 2j)) / (x + 3j).conjugate() / y + 1),
    "plain numbers": lambda x, y: (0 - x) * 1 + 0 * y - 3 + np.float64(2) / y - (1 - y) / 4,
}


def test_compiled_formulas_agree_with_numpy():
    tape = Tape()
    x, y = tape.input(), tape.input()
    program = compile_tape(tape, [formula(x, y) for formula in FORMULAS.values()])
    points = np.random.default_rng(1).normal(size=(2, 1003)) * 2
    for (name, formula), result in zip(FORMULAS.items(), program(points.T).T, strict=True):
        np.testing.assert_allclose(result, formula(*points), rtol=1e-13, atol=1e-14, err_msg=name)


def test_exp_and_log_at_the_ends_of_their_ranges():
    tape = Tape()
    x = tape.input()
    points = np.array([[0.0, -1.0, math.inf, -math.inf, math.nan, -800.0, 800.0, 1e-300]])
    results = compile_tape(tape, [np.exp(x), np.log(x)])(points.T).T
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(results, [np.exp(points[0]), np.log(points[0])], rtol=1e-14)


def test_parameters_and_tables_change_without_recompiling():
    def build(factor, values):
        tape = Tape()
        return compile_tape(tape, [tape.parameter(factor) * tape.table(values)(tape.input())])

    first, second = build(2.0, [1, 2, 3]), build(-1.0, [5, 6, 7, 8])
    assert first.address == second.address
    points = np.array([[0.0, 2.9, 1.2]])
    assert first(points.T).T.tolist() == [[2, 6, 4]]
    assert second(points.T).T.tolist() == [[-5, -7, -6]]


def test_a_c_function_is_called_for_live_points_only():
    @numba.cfunc(numba.void(*[numba.types.CPointer(numba.float64)] * 3))
    def scaled(arguments, parameters, results):
        results[0] = arguments[0] * parameters[1] + arguments[1]

    tape = Tape()
    x = tape.input()
    outputs = tape.call(scaled.address, [x, 1.0], [0.0, 10.0], 2, x > 0.0)
    results = compile_tape(tape, outputs)(np.array([[1.0], [-1.0], [2.0]])).T
    np.testing.assert_array_equal(results, [[11, np.nan, 21], [np.nan] * 3])


def test_a_branch_is_refused_with_the_remedy():
    with pytest.raises(BranchError, match=r"np\.where"):
        max(Tape().input(), 0.0)
