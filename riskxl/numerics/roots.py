"""A bracketed scalar root, without the tenth of a second that `scipy.optimize` takes to import."""

from collections.abc import Callable


def find_root(
    function: Callable[[float], float], low: float, high: float, tolerance: float
) -> float:
    """A root of `function`, whose sign differs at `low` and `high`, to an absolute `tolerance`.

    This is Chandrupatla's method (1997): inverse quadratic interpolation where the last three
    points allow it, and bisection elsewhere.
    """
    a, b, fa, fb, fraction = low, high, function(low), function(high), 0.5
    while fa and fb:
        fx = function(x := a + fraction * (b - a))
        if (fx > 0) == (fa > 0):
            c, fc = a, fa
        else:
            c, fc, b, fb = b, fb, a, fa
        a, fa = x, fx
        margin = tolerance + 4e-16 * abs(a)
        if abs(b - a) <= 2 * margin:
            break
        xi, phi, fraction = (a - b) / (c - b), (fa - fb) / (fc - fb), 0.5
        if phi * phi < xi and (1 - phi) * (1 - phi) < 1 - xi:
            fraction = fa / (fb - fa) * fc / (fb - fc)
            fraction += (c - a) / (b - a) * fa / (fc - fa) * fb / (fc - fb)
        fraction = min(max(fraction, margin / abs(b - a)), 1 - margin / abs(b - a))
    return a if abs(fa) <= abs(fb) else b
