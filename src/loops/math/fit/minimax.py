"""Weighted minimax fits by Lawson's reweighted least squares, with residuals kept in high precision."""

from collections.abc import Callable
from dataclasses import dataclass

import mpmath as mp  # type: ignore[import-untyped]
import numpy as np
from numpy.typing import NDArray

mp.mp.dps = 60
Function = Callable[[mp.mpf], mp.mpf]
Array = NDArray[np.float64]
FLOAT, DOUBLE = 24, 53
SAMPLES = 200


@dataclass(frozen=True)
class Fit:
    """A polynomial to find. Its error times `weight` is the relative error of what is computed from it."""

    name: str
    doc: str
    function: Function
    interval: tuple[float, float]
    weight: Function
    tolerances: dict[int, float]  # For each precision p, in units of 2^-p.
    centre: float = 0
    # An end of the interval where the rounded polynomial, times this factor, must give exactly 1.
    reaches_one: Callable[[int], tuple[mp.mpf, mp.mpf]] | None = None


def rounded(x: mp.mpf, precision: int) -> mp.mpf:
    with mp.workprec(precision):
        return +x


def lawson(basis: Array, target: Array) -> tuple[Array, float]:
    """The combination of the columns that is nearest to the target at its worst, and that distance."""
    emphasis = np.ones_like(target)
    norms = np.linalg.norm(basis, axis=0)
    for _ in range(60):
        root = np.sqrt(emphasis)
        solution = (
            np.linalg.lstsq(basis / norms * root[:, None], target * root)[0] / norms
        )
        error = np.abs(basis @ solution - target)
        emphasis *= error / error.max() + 1e-6
        emphasis /= emphasis.max()
    return solution, float(error.max())


class Fitter:
    """Improves a polynomial step by step: each step solves in doubles for a correction."""

    def __init__(self, fit: Fit) -> None:
        low, high = (mp.mpf(end) for end in fit.interval)
        self.middle, self.radius = (low + high) / 2 - fit.centre, (high - low) / 2
        self.nodes = np.cos(np.pi * (np.arange(SAMPLES) + 0.5) / SAMPLES)
        self.points = [self.middle + self.radius * node for node in self.nodes.tolist()]
        self.wanted = [fit.function(point + fit.centre) for point in self.points]
        self.weights = np.array(
            [abs(float(fit.weight(point + fit.centre))) for point in self.points]
        )
        self.coefficients: list[mp.mpf] = []

    def improve(self, fixed: int) -> float:
        """Refits all but the first few coefficients, and gives the weighted error."""
        free = len(self.coefficients) - fixed
        residual = [
            float(y - horner(self.coefficients, x))
            for x, y in zip(self.points, self.wanted)
        ]
        factor = self.weights * np.array(self.points, float) ** fixed
        basis = (
            np.polynomial.chebyshev.chebvander(self.nodes, free - 1) * factor[:, None]
        )
        solution, error = lawson(basis, self.weights * residual)
        node = np.polynomial.Polynomial(
            np.array([-self.middle / self.radius, 1 / self.radius])
        )
        current, following = node**0, node
        for amount in solution.tolist():
            for power, coefficient in enumerate(current.coef):
                self.coefficients[fixed + power] += amount * coefficient
            current, following = following, 2 * node * following - current
        return error


def horner(
    coefficients: list[mp.mpf], x: mp.mpf, after: Function = lambda value: value
) -> mp.mpf:
    total = mp.mpf(0)
    for coefficient in reversed(coefficients):
        total = after(total * x + coefficient)
    return total


def solve(fit: Fit, precision: int) -> tuple[list[float], float]:
    """The coefficients of the lowest degree that meets the tolerance, constant first, and the error in units."""
    fitter = Fitter(fit)
    error = np.inf
    while error * 2**precision > fit.tolerances[precision]:
        fitter.coefficients.append(mp.mpf(0))
        error = fitter.improve(0)
    # The later coefficients make up for the rounding of the earlier ones.
    for fixed in range(min(4, len(fitter.coefficients))):
        error = fitter.improve(fixed)
        fitter.coefficients[fixed] = rounded(fitter.coefficients[fixed], precision)
    coefficients = [
        rounded(coefficient, precision) for coefficient in fitter.coefficients
    ]
    if fit.reaches_one:
        coefficients = nudge_to_one(coefficients, fit.reaches_one(precision), precision)
    return [float(coefficient) for coefficient in coefficients], error * 2**precision


def nudge_to_one(
    coefficients: list[mp.mpf], end: tuple[mp.mpf, mp.mpf], precision: int
) -> list[mp.mpf]:
    """Raises the last coefficient until the product at the end is at least 1, with and without fused operations."""
    x, factor = (rounded(value, precision) for value in end)

    def lowest() -> mp.mpf:
        fused = horner(coefficients, x, lambda value: rounded(value, precision))
        with mp.workprec(precision):
            return min(fused * factor, horner(coefficients, x) * factor)

    step = mp.mpf(2) ** -precision / x ** (len(coefficients) - 1) / 16
    while lowest() < 1:
        coefficients[-1] = rounded(coefficients[-1] + step, precision)
    return coefficients
