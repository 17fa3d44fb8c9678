"""Fits the polynomials of tables.rs: `python3 tables.py > tables.rs`. It needs mpmath.

Each function is interpolated at Chebyshev nodes, and the series is cut where the rest is small enough.
"""

import mpmath as mp
from mpmath import mpf, pi

mp.mp.dps = 50
NODES = 48


def chebyshev_series(function, centre, radius):
    angles = [pi * (k + mpf(1) / 2) / NODES for k in range(NODES)]
    values = [function(centre + radius * mp.cos(angle)) for angle in angles]
    term = lambda n: mp.fsum(value * mp.cos(n * angle) for value, angle in zip(values, angles))
    return [term(n) * (2 if n else 1) / NODES for n in range(NODES)]


def power_series(series):
    before, last, total = [0, 1], [1], [0] * len(series)
    for weight in series:
        for power, coefficient in enumerate(last[: len(series)]):
            total[power] += weight * coefficient
        at = lambda polynomial, power: polynomial[power] if 0 <= power < len(polynomial) else 0
        before, last = last, [2 * at(last, n - 1) - at(before, n) for n in range(NODES + 1)]
    return total


def terms_above(terms, limit):
    """How many terms it takes for the others to add up to less than `limit`."""
    return next(n for n in range(len(terms) + 1) if mp.fsum(map(abs, terms[n:])) < limit)


def print_numbers(field, numbers):
    words = [repr(float(number)).replace("e-0", "e-") + "," for number in numbers]
    print(f"        {field}: &[", end="")
    if len(words) <= 3:
        print(" ".join(words)[:-1] + "],")
        return
    for start in range(0, len(words), 4):
        print("\n            " + " ".join(words[start : start + 4]), end="")
    print("\n        ],")


def fit(name, meaning, function, low, high, scale):
    """Truncation costs an eighth of a rounding unit of `scale`, and rounding about twice that."""
    centre, radius = (mpf(low) + high) / 2, (mpf(high) - low) / 2
    series = chebyshev_series(function, centre, radius)
    print(f"\n/// {meaning}, from {low:g} to {high:g}.")
    print(f"pub(in crate::maths) const {name}: Fit = Fit {{\n    centre: {float(centre)!r},")
    for field, precision in ("single", 24), ("double", 53):
        count = terms_above(series, mp.ldexp(scale, -precision - 3))
        assert count < NODES - 4, name
        terms = power_series(series[:count])
        exact = [term / radius**power for power, term in enumerate(terms)]
        with mp.workprec(precision):
            rounded = [+coefficient for coefficient in exact]
        leading = terms_above(terms, mpf(scale) / 4)
        print(f"    {field}: Polynomial {{")
        print_numbers("coefficients", rounded)
        print_numbers("corrections", [exact[n] - rounded[n] for n in range(leading)])
        print("    },")
    print("};")


def scaled_erfc(q):
    x = 4 * (1 + q) / (1 - q)
    return (x + 0.5) * mp.exp(x * x) * mp.erfc(x)


def erfinv_ratio(w):
    x = mp.sqrt(-mp.expm1(-w))
    complement = mp.exp(-w) / (1 + x)
    return mp.findroot(lambda y: mp.log(mp.erfc(y) / complement), mp.sqrt(w) * 0.9) / x


def stirling(u):
    x = 1 / mp.sqrt(u)
    return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * pi) / 2)


def regular_y(order, x):
    singular = mp.log(x) * mp.besselj(order, x) - order / x
    return (mp.bessely(order, x) - 2 / pi * singular) / x**order


def hankel(order, u):
    x = 1 / mp.sqrt(u)
    wave = mp.expj(x - (2 * order + 1) * pi / 4) * mp.sqrt(2 / (pi * x))
    return mp.mpc(mp.besselj(order, x), mp.bessely(order, x)) / wave


print("//! What `tables.py` prints.\n\nuse super::{Fit, Polynomial};")
fit("SCALED_ERFC", "`(x + ½) e^(x²) erfc x`, by `(x - 4) / (x + 4)`", scaled_erfc, -1, 1, 0.5)
fit("ERFINV_CENTRE", "`erfinv x / x`, by `w = -ln(1 - x²)`", erfinv_ratio, 0, 6.25, 1)
fit("ERFINV_TAIL", "The same by `√w`", lambda s: erfinv_ratio(s * s), 2.5, 6.25, 2)
fit("ERFINV_FAR_TAIL", "The same over `√w`, by `1 / √w`", lambda v: v * erfinv_ratio(v**-2), 1 / 32, 11 / 64, 1)
fit("LOG_GAMMA", "`ln Γ(2 + t) / t`", lambda t: mp.loggamma(2 + t) / t, -0.5, 0.5, 0.125)
fit("STIRLING", "`x` times what Stirling's formula leaves of `ln Γ(x)`, by `1 / x²`", stirling, 0, 1 / 64, 2)
for n, scale, over in (0, 0.25, ""), (1, 0.03125, " / x"):
    near_j = lambda u: mp.besselj(n, mp.sqrt(u)) / mp.sqrt(u) ** n
    fit(f"J{n}", f"`J{n}(x){over}`, by `x²`", near_j, 0, 64, scale)
    fit(f"Y{n}", f"The regular part of `Y{n}(x){over}`, by `x²`", lambda u: regular_y(n, mp.sqrt(u)), 0, 64, scale)
    fit(f"P{n}", f"Hankel's `P{n}(x) - 1`, by `1 / x²`", lambda u: hankel(n, u).real - 1, 0, 1 / 64, 1)
    fit(f"Q{n}", f"Hankel's `x Q{n}(x)`, by `1 / x²`", lambda u: hankel(n, u).imag / mp.sqrt(u), 0, 1 / 64, 4)
