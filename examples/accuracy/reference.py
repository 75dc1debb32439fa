"""Prints the worst error of a built-in's double results, in ULP, against mpmath.

Arguments: the built-in's name, and the least magnitude whose ULP counts. Each line of input holds the arguments of one
call and then its result.
"""

import math
import sys
from collections.abc import Callable

import mpmath as mp  # type: ignore[import-untyped]

mp.mp.prec = 100


def erfcx(x: mp.mpf) -> mp.mpf:
    if abs(x) > 1e10:
        return 1 / (x * mp.sqrt(mp.pi)) if x > 0 else mp.inf
    with mp.extraprec(100):
        return mp.erfc(x) * mp.exp(x * x)


def erfc(x: mp.mpf) -> mp.mpf:
    return mp.erfc(min(max(x, -40), 40))


def erfcinv(y: mp.mpf) -> mp.mpf:
    if y > 1:
        return -erfcinv(2 - y)
    if y <= 0:
        return mp.nan if y else mp.inf
    root = mp.sqrt(-mp.log(y * (2 - y)))
    for _ in range(7):
        root += mp.log(mp.erfc(root) / y) * erfcx(root) * mp.sqrt(mp.pi) / 2
    return root


def tgamma(x: mp.mpf) -> mp.mpf:
    return mp.nan if x < 0 and mp.isint(x) else mp.gamma(x)


def lgamma(x: mp.mpf) -> mp.mpf:
    return mp.inf if x < 0 and mp.isint(x) else mp.re(mp.loggamma(x))


FUNCTIONS: dict[str, Callable[..., mp.mpf]] = {
    "cbrt": lambda x: mp.sign(x) * mp.cbrt(abs(x)),
    "cyl_bessel_i0": lambda x: mp.besseli(0, x),
    "cyl_bessel_i1": lambda x: mp.besseli(1, x),
    "erfc": erfc,
    "erfcinv": erfcinv,
    "erfcx": erfcx,
    "erfinv": lambda x: mp.erfinv(x) if abs(x) <= 1 else mp.nan,
    "exp10": lambda x: 10**x,
    "exp2": lambda x: 2**x,
    "j0": lambda x: mp.besselj(0, x),
    "j1": lambda x: mp.besselj(1, x),
    "lgamma": lgamma,
    "log2": lambda x: mp.log(x, 2),
    "norm3d": lambda *x: mp.norm(x),
    "norm4d": lambda *x: mp.norm(x),
    "normcdf": lambda x: erfc(-x / mp.sqrt(2)) / 2,
    "normcdfinv": lambda p: -mp.sqrt(2) * erfcinv(2 * p),
    "pow": lambda x, y: mp.power(x, min(max(y, -(2**80)), 2**80)),
    "rcbrt": lambda x: mp.sign(x) / mp.cbrt(abs(x)),
    "rhypot": lambda *x: 1 / mp.norm(x),
    "rnorm3d": lambda *x: 1 / mp.norm(x),
    "rnorm4d": lambda *x: 1 / mp.norm(x),
    "rsqrt": lambda x: 1 / mp.sqrt(x),
    "tgamma": tgamma,
    "y0": lambda x: mp.bessely(0, x) if x > 0 else mp.nan,
    "y1": lambda x: mp.bessely(1, x) if x > 0 else mp.nan,
}


def error(got: float, wanted: mp.mpf, floor: float) -> float:
    if isinstance(wanted, mp.mpc) or mp.isnan(wanted):
        return 0 if math.isnan(got) else math.inf
    nearest = float(wanted)
    if math.isinf(nearest) or not math.isfinite(got):
        return 0 if got == nearest else math.inf
    return float(abs(got - wanted) / math.ulp(max(abs(nearest), floor)))


def main() -> None:
    name, floor = sys.argv[1], float(sys.argv[2])
    function = FUNCTIONS.get(name) or getattr(mp, name)
    calls = ([float(word) for word in line.split()] for line in sys.stdin)
    print(
        max(error(call[-1], function(*map(mp.mpf, call[:-1])), floor) for call in calls)
    )


if __name__ == "__main__":
    main()
