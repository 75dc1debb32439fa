"""The polynomials that the built-ins need: what each stands for, where, and how closely."""

from collections.abc import Iterator

import mpmath as mp  # type: ignore[import-untyped]
from minimax import DOUBLE, FLOAT, Fit, Function, rounded

# Reduced arguments overshoot a little, since the multiple to take away is itself found with rounding errors.
MARGIN = 1.005
HALF_LN2 = MARGIN * float(mp.ln2) / 2
MANTISSA = (0.5**0.5 - 1, 2**0.5 - 1)


def both(single: float, double: float) -> dict[int, float]:
    return {FLOAT: single, DOUBLE: double}


def relative(
    name: str,
    doc: str,
    function: Function,
    interval: tuple[float, float],
    centre: float = 0,
) -> Fit:
    """A double polynomial whose own relative error counts."""
    return Fit(
        name, doc, function, interval, lambda x: 1 / function(x), {DOUBLE: 1}, centre
    )


def odd(name: str, function: Function, end: float, tolerances: dict[int, float]) -> Fit:
    """The part of an odd function that follows its first term, x."""
    return Fit(
        name,
        f"`{name.lower()}(x) = x + x^3 P(x^2)`",
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        (0, end**2),
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
        tolerances,
    )


def power(name: str, base: mp.mpf, tolerances: dict[int, float]) -> Fit:
    end = HALF_LN2 / float(mp.log(base))
    doc = f"`{name.lower()}(x) = 1 + x P(x)`"
    return Fit(
        name,
        doc,
        lambda x: (base**x - 1) / x,
        (-end, end),
        lambda x: x / base**x,
        tolerances,
    )


def exponentials() -> Iterator[Fit]:
    yield power("EXP", mp.e, both(1.7, 1))
    yield power("EXP2", mp.mpf(2), both(1.7, 1))
    yield power("EXP10", mp.mpf(10), both(1, 1))
    yield Fit(
        "EXPM1",
        "`expm1(x) = x + x^2 P(x)`",
        lambda x: (mp.expm1(x) - x) / x**2,
        (-HALF_LN2, HALF_LN2),
        lambda x: x**2 / mp.expm1(x),
        both(0.3, 0.3),
    )
    yield odd("TANH", mp.tanh, HALF_LN2 / 2, both(1.2, 0.5))
    yield odd("SINH", mp.sinh, 1, both(0.5, 0.5))


def logarithms() -> Iterator[Fit]:
    yield Fit(
        "LOG1P",
        "`log1p(x) = x + x^2 P(x)`",
        lambda x: (mp.log1p(x) - x) / x**2,
        MANTISSA,
        lambda x: x**2 / mp.log1p(x),
        {FLOAT: 1},
    )
    end = (3 - 2 * 2**0.5) * MARGIN
    yield odd("ATANH", mp.atanh, end, {DOUBLE: 0.3})
    yield Fit(
        "LOG_RATIO",
        "`2 atanh(x) = 2 x + 2 x^3 / 3 + x^5 P(x^2)`",
        lambda z: 2 * (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1 - z / 3) / z**2,
        (0, end**2),
        lambda z: z**2 / 2,
        both(0.002, 0.0003),
    )
    yield Fit(
        "CBRT", "`cbrt(1 + x) = P(x)`, to half the precision", lambda x: mp.cbrt(1 + x), MANTISSA, lambda _: 1,
        both(2**10, 2**24),
    )  # fmt: skip


def trigonometric() -> Iterator[Fit]:
    def sine(name: str, scale: mp.mpf, margin: float) -> Fit:
        def ratio(z: mp.mpf) -> mp.mpf:
            return mp.sin(scale * mp.sqrt(z)) / mp.sqrt(z)

        peak = mp.pi / 2 / scale
        return Fit(
            name,
            f"`{name.lower()}(x) = x P(x^2)`",
            ratio,
            (0, float(peak * margin) ** 2),
            lambda z: 1 / ratio(z),
            both(0.3, 0.3),
            reaches_one=lambda precision: (rounded(peak, precision) ** 2, peak),
        )

    yield sine("SIN", mp.mpf(1), MARGIN)
    yield sine("SINPI", mp.pi, 1)
    yield odd("TAN", mp.tan, MARGIN * float(mp.pi) / 4, both(0.4, 0.3))
    yield odd("ASIN", mp.asin, 0.5, both(0.3, 0.3))
    yield odd("ATAN", mp.atan, 1, both(0.4, 0.4))


def erfcx(x: mp.mpf) -> mp.mpf:
    return mp.erfc(x) * mp.exp(x * x)


def inverse_erf_ratio(w: mp.mpf) -> mp.mpf:
    """erfinv(x) / x, where w = -log(1 - x^2)."""
    x = mp.sqrt(-mp.expm1(-w))
    log_tail = -w - mp.log1p(x)
    root = mp.sqrt(w)
    for _ in range(8):
        root += (mp.log(mp.erfc(root)) - log_tail) * erfcx(root) * mp.sqrt(mp.pi) / 2
    return root / x


def error_functions() -> Iterator[Fit]:
    yield relative(
        "ERF", "`erf(x) = x P(x^2)`", lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z), (0, 1)
    )

    def scaled(u: mp.mpf) -> mp.mpf:
        x = 3 * u / (1 - u)
        return (1 + 2 * x) * erfcx(x)

    doc = "`(1 + 2 x) erfcx(x) = 1 + u P(u)`, where `u = x / (x + 3)`"
    yield Fit(
        "ERFCX",
        doc,
        lambda u: (scaled(u) - 1) / u,
        (0, 1),
        lambda u: u / scaled(u),
        both(0.3, 0.3),
        0.5,
    )
    yield relative(
        "ERFINV",
        "`erfinv(x) = x P(w)`, where `w = -log(1 - x^2)`",
        inverse_erf_ratio,
        (0, 6),
        3,
    )
    doc = "`erfinv(x) = x sqrt(w) P(log(w))`"
    for name, interval, centre in (
        ("ERFINV_TAIL", (1.79, 3.3), 2.5),
        ("ERFINV_FAR_TAIL", (3.3, 6.62), 5),
    ):
        yield relative(
            name,
            doc,
            lambda v: inverse_erf_ratio(mp.exp(v)) / mp.exp(v / 2),
            interval,
            centre,
        )


def gamma() -> Iterator[Fit]:
    doc = "`lgamma(2 + x) = x P(x)`"
    yield Fit(
        "LGAMMA",
        doc,
        lambda x: mp.loggamma(2 + x) / x,
        (-0.5, 0.5),
        lambda x: x,
        {DOUBLE: 0.3},
    )

    def correction(z: mp.mpf) -> mp.mpf:
        x = 1 / mp.sqrt(z)
        return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)

    doc = "`lgamma(x) = (x - 1/2) log(x) - x + log(2 pi) / 2 + P(1 / x^2) / x`"
    yield Fit("STIRLING", doc, correction, (0, 1 / 64), mp.sqrt, {DOUBLE: 0.3})


def bessel(order: int) -> Iterator[Fit]:
    j, y, times = f"j{order}(x)", f"y{order}(x)", "x " * order

    def first(z: mp.mpf) -> mp.mpf:
        return mp.besselj(order, mp.sqrt(z)) / mp.sqrt(z) ** order

    def second(z: mp.mpf) -> mp.mpf:
        x = mp.sqrt(z)
        return (
            mp.bessely(order, x)
            - 2 / mp.pi * (mp.log(x) * mp.besselj(order, x) - order / x)
        ) / x**order

    def near(name: str, doc: str, function: Function) -> Fit:
        return Fit(
            name,
            doc,
            function,
            (0, 64),
            lambda z: (1 + mp.sqrt(z)) ** order,
            {DOUBLE: 0.5},
            32,
        )

    yield near(f"J{order}", f"`{j} = {times}P(x^2)`", first)
    yield near(
        f"Y{order}",
        f"`{y} = 2 / pi (log(x) {j}{' - 1 / x' * order}) + {times}P(x^2)`",
        second,
    )

    def envelope(z: mp.mpf) -> mp.mpc:
        x = 1 / mp.sqrt(z)
        return (
            mp.hankel1(order, x)
            * mp.sqrt(x / 2)
            * mp.expj(mp.pi * (2 * order + 1) / 4 - x)
        )

    wave = f"`({j} + i {y}) sqrt(x / 2) exp(i ({2 * order + 1} pi / 4 - x))`"
    doc = f"The real part of {wave} is `P(1 / x^2)`"
    yield Fit(
        f"HANKEL{order}_REAL",
        doc,
        lambda z: envelope(z).real,
        (0, 1 / 64),
        lambda _: 1,
        {DOUBLE: 1},
    )
    doc = f"The imaginary part of {wave} is `P(1 / x^2) / x`"
    yield Fit(
        f"HANKEL{order}_IMAG",
        doc,
        lambda z: envelope(z).imag / mp.sqrt(z),
        (0, 1 / 64),
        mp.sqrt,
        {DOUBLE: 1},
    )

    doc = f"`cyl_bessel_i{order}(x) = {times}P(x^2)`"
    yield relative(
        f"I{order}",
        doc,
        lambda z: mp.besseli(order, mp.sqrt(z)) / mp.sqrt(z) ** order,
        (0, 100),
    )
    doc = f"`cyl_bessel_i{order}(x) = exp(x) P(1 / x) / sqrt(x)`"
    yield relative(
        f"I{order}_FAR",
        doc,
        lambda u: mp.besseli(order, 1 / u) / mp.exp(1 / u) / mp.sqrt(u),
        (0, 0.1),
        0.05,
    )


FITS = [
    *exponentials(),
    *logarithms(),
    *trigonometric(),
    *error_functions(),
    *gamma(),
    *bessel(0),
    *bessel(1),
]
