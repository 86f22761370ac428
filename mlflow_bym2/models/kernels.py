"""The loops over areas that turn standard normal coordinates into phi and theta. They state no density.

PyTensor would differentiate these formulas into dozens of arrays of the size of the map. Here each `f` has an
`f_adjoint`, which takes the gradient in each result of `f`, then those results, then the arguments of `f`. It gives the
gradient in as many of those arguments as vary. `scales` is (su, sv), and v is sv**2.
"""

import numba
import numpy as np
from numpy import ndarray as Vector

Results = tuple[Vector, ...]

_OPTIONS = {"fastmath": {"contract", "reassoc", "nsz"}, "error_model": "numpy", "boundscheck": False}
_kernel, _inline = numba.njit(**_OPTIONS), numba.njit(inline="always", **_OPTIONS)
_FADE = 16.0  # Keeps the slope of theta in its coordinate above 0.56, so that the map is one to one.


@_kernel
def phi_mean(
    fixed: Vector, loading: Vector, scales: Vector, pulls: Vector, degree: Vector, w: Vector, pseudo: Vector
) -> Vector:
    """Where each area's prior and claims put it, if its neighbours pull it by `loading @ pulls`."""
    su, v, mean = scales[0], scales[1] ** 2, np.zeros(len(w))
    for k in range(len(loading)):
        weight, pull = loading[k], pulls[k]
        for i in range(len(w)):
            mean[i] += weight * pull[i]
    for i in range(len(w)):
        kept = 1 + v * w[i]
        mean[i] = (mean[i] * kept + su * (pseudo[i] - w[i] * fixed[i])) / (degree[i] * kept + su * su * w[i])
    return mean


@_kernel
def phi_mean_adjoint(
    g: Vector,
    mean: Vector,
    fixed: Vector,
    loading: Vector,
    scales: Vector,
    pulls: Vector,
    degree: Vector,
    w: Vector,
    pseudo: Vector,
) -> Results:
    su, v, g_su, g_v = scales[0], scales[1] ** 2, 0.0, 0.0
    g_fixed, g_pull, g_loading = np.empty(len(w)), np.empty(len(w)), np.empty(len(loading))
    for i in range(len(w)):
        shrink = 1 / (1 + v * w[i])
        g_pull[i] = g[i] / (degree[i] + su * su * w[i] * shrink)
        own, left = g_pull[i] * shrink, pseudo[i] - w[i] * (fixed[i] + su * mean[i])
        g_fixed[i] = -own * su * w[i]
        g_su += own * (left - su * w[i] * mean[i])
        g_v -= own * su * left * w[i] * shrink
    for k in range(len(loading)):
        total, pull = 0.0, pulls[k]
        for i in range(len(w)):
            total += g_pull[i] * pull[i]
        g_loading[k] = total
    return g_fixed, g_loading, np.array([g_su, 2 * scales[1] * g_v])


@_kernel
def phi_scale(scales: Vector, rest: Vector, gain: Vector, damping: Vector) -> Vector:
    """One over the root of each pivot."""
    su, v, scale = scales[0], scales[1] ** 2, np.empty(len(rest))
    for i in range(len(rest)):
        damped = 1 + v * damping[i]
        scale[i] = np.sqrt(damped / (rest[i] * damped + su * su * gain[i]))
    return scale


@_kernel
def phi_scale_adjoint(g: Vector, scale: Vector, scales: Vector, rest: Vector, gain: Vector, damping: Vector) -> Vector:
    su, sv, g_su, g_sv = scales[0], scales[1], 0.0, 0.0
    for i in range(len(rest)):
        shrink = 1 / (1 + sv * sv * damping[i])
        term = g[i] * scale[i] ** 3 * gain[i] * shrink
        g_su -= term
        g_sv += term * damping[i] * shrink
    return np.array([su * g_su, su * su * sv * g_sv])


@_inline
def _sums(z: Vector, mean: Vector, scale: Vector, to_sum: Vector) -> tuple[float, float, float]:
    """Of a component: z along the direction that moves its sum, that direction's squared length, and the excess."""
    unused, length, total = 0.0, 0.0, 0.0
    for i in range(len(z)):
        normal = scale[i] * to_sum[i]
        unused, length, total = unused + normal * z[i], length + normal * normal, total + mean[i]
    return unused, length, (unused + total) / length


@_kernel
def phi(
    z: Vector, mean: Vector, scale: Vector, to_sum: Vector, bounds: Vector, starts: Vector, rows: Vector, values: Vector
) -> Results:
    """mean + L'^-1 (scale * z), made to sum to zero in each component; and the log Jacobian.

    The direction of z that a constraint removes is left as a standard normal, whose log density joins the Jacobian.
    """
    field, jacobian = scale * z, _log_product(scale)
    for c in range(len(bounds) - 1):
        at = slice(bounds[c], bounds[c + 1])
        own, s, t = field[at], scale[at], to_sum[at]
        if len(own) > 1:
            unused, length, excess = _sums(z[at], mean[at], s, t)
            jacobian -= 0.5 * (unused * unused / length + np.log(length))
            for i in range(len(own)):
                own[i] -= excess * s[i] * s[i] * t[i]
    for j in range(len(z) - 1, -1, -1):
        value = field[j]
        for k in range(starts[j], starts[j + 1]):
            value -= values[k] * field[rows[k]]
        field[j] = value
    field += mean
    return field, np.array([jacobian])


@_kernel
def phi_adjoint(
    g: Vector,
    g_jacobian: Vector,
    _phi: Vector,
    _jacobian: Vector,
    z: Vector,
    mean: Vector,
    scale: Vector,
    to_sum: Vector,
    bounds: Vector,
    starts: Vector,
    rows: Vector,
    values: Vector,
) -> Results:
    g_z, g_mean, g_scale, weight = g.copy(), np.empty(len(z)), np.empty(len(z)), g_jacobian[0]
    for j in range(len(z)):
        value = g_z[j]
        for k in range(starts[j], starts[j + 1]):
            g_z[rows[k]] -= values[k] * value
    for c in range(len(bounds) - 1):
        at = slice(bounds[c], bounds[c + 1])
        h, x, s, t, given, of_mean, of_scale = g_z[at], z[at], scale[at], to_sum[at], g[at], g_mean[at], g_scale[at]
        excess, g_total, g_unused, g_length = 0.0, 0.0, 0.0, 0.0
        if len(h) > 1:
            unused, length, excess = _sums(x, mean[at], s, t)
            for i in range(len(h)):
                g_total -= h[i] * s[i] * s[i] * t[i]
            g_total /= length
            g_unused = g_total - weight * unused / length
            g_length = weight * (unused * unused / length - 1) / length - 2 * g_total * excess
        for i in range(len(h)):
            normal = s[i] * t[i]
            of_mean[i] = given[i] + g_total
            of_scale[i] = h[i] * (x[i] - 2 * normal * excess) + t[i] * (g_unused * x[i] + g_length * normal)
            of_scale[i] += weight / s[i]
            h[i] = h[i] * s[i] + g_unused * normal
    return g_z, g_mean, g_scale


@_inline
def _skew(z: float, smooth: float, sv: float, w: float, pseudo: float, centre: float) -> tuple[float, ...]:
    """Were the likelihood normal, theta would be mean + scale * z, and eta would be off its centre by u (a, at z = 0).

    Moving theta by -bend * (u**2 + a * u + a**2) cancels each cubic term of the likelihood that has z in it.
    """
    scale = 1 / np.sqrt(1 + sv * sv * w)
    slope = scale * scale * (pseudo - w * smooth)
    a = smooth + sv * sv * slope - centre
    u = a + sv * scale * z
    square = u * u + a * u + a * a
    return scale, slope, a, u, square, _FADE / (_FADE + square), w * sv * scale * scale * (1 / 6)


@_kernel
def theta(z: Vector, smooth: Vector, scales: Vector, w: Vector, pseudo: Vector, centre: Vector) -> Results:
    """Each area's theta, given the rest of its eta; and the log Jacobian."""
    sv, field, stretch = scales[1], np.empty(len(z)), np.empty(len(z))
    for i in range(len(z)):
        scale, slope, a, u, square, fade, bend = _skew(z[i], smooth[i], sv, w[i], pseudo[i], centre[i])
        field[i] = scale * z[i] + sv * slope - bend * fade * square
        stretch[i] = scale * (1 - sv * bend * fade * fade * (2 * u + a))
    return field, np.array([_log_product(stretch)])


@_kernel
def theta_adjoint(
    g: Vector,
    g_jacobian: Vector,
    _theta: Vector,
    _jacobian: Vector,
    z: Vector,
    smooth: Vector,
    scales: Vector,
    w: Vector,
    pseudo: Vector,
    centre: Vector,
) -> Results:
    sv, weight, g_sv, g_z, g_smooth = scales[1], g_jacobian[0], 0.0, np.empty(len(z)), np.empty(len(z))
    for i in range(len(z)):
        scale, slope, a, u, square, fade, bend = _skew(z[i], smooth[i], sv, w[i], pseudo[i], centre[i])
        shrink, rise = scale * scale, 2 * u + a
        g_kink = -weight * fade * fade / (1 - sv * bend * fade * fade * rise)  # In sv * bend * rise.
        g_bend, g_rise = g_kink * sv * rise - g[i] * fade * square, g_kink * sv * bend
        g_square = -g[i] * bend * fade * fade - g_rise * rise * fade * (2 / _FADE)
        g_u = g_square * rise + 2 * g_rise
        g_a = g_square * (u + 2 * a) + g_rise + g_u
        g_slope = sv * (g[i] + g_a * sv)
        g_z[i], g_smooth[i] = scale * (g[i] + g_u * sv), g_a - g_slope * shrink * w[i]
        g_log_scale = g_z[i] * z[i] + 2 * (g_slope * slope + g_bend * bend) + weight
        g_sv += slope * (g[i] + 2 * sv * g_a) + g_u * scale * z[i] + g_kink * bend * rise
        g_sv += w[i] * shrink * (g_bend * (1 / 6) - sv * g_log_scale)
    return g_z, g_smooth, np.array([0.0, g_sv])


@_kernel
def laplacian(x: Vector, left: Vector, right: Vector, weight: Vector) -> Vector:
    y = np.zeros(len(x))
    for k in range(len(weight)):
        flow = weight[k] * (x[left[k]] - x[right[k]])
        y[left[k]] += flow
        y[right[k]] -= flow
    return y


@_kernel
def exp(x: Vector) -> Vector:
    return np.exp(x)


@_kernel
def _log_product(x: Vector) -> float:
    """sum(log(x)), with a logarithm for each sixteen values."""
    products = np.ones(len(x) // 16)
    for k in range(16):
        part = x[k * len(products) :]
        for i in range(len(products)):
            products[i] *= part[i]
    return np.log(products).sum() + np.log(x[16 * len(products) :]).sum()
