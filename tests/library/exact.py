"""Densities and tail probabilities by their textbook formulas, in 60 digits."""

import itertools

import mpmath

mp = mpmath.mp.clone()
mp.dps = 60


def hazard_tails(hazard):
    return -mp.expm1(-hazard), mp.exp(-hazard)


def gamma(x, shape, rate):
    return rate**shape * x ** (shape - 1) * mp.exp(-rate * x) / mp.gamma(shape)


def gamma_tails(x, shape):
    if x > shape + 1:
        above = mp.gammainc(shape, x, regularized=True)
        return 1 - above, above
    below = x**shape * mp.exp(-x) / mp.gamma(shape + 1) * mp.hyp1f1(1, shape + 1, x, maxterms=10**6)
    return below, 1 - below


def beta_tails(x, a, b, complement=None):
    """By the continued fraction for the incomplete beta function, summed from the top by Lentz's method."""
    y = 1 - x if complement is None else complement
    if x * (b + 1) > y * (a + 1):
        return beta_tails(y, b, a, x)[::-1]
    fraction, c, d = mp.one, mp.one, mp.zero
    for step in itertools.count(1):
        m = step // 2
        term = x * (-(a + m) * (a + b + m) if step % 2 else m * (b - m)) / ((a + step - 1) * (a + step))
        c, d = 1 + term / c, 1 / (1 + term * d)
        fraction *= c * d
        if step % 2 and abs(c * d - 1) < 1e-45:
            break
    below = x**a * y**b / (a * mp.beta(a, b) * fraction)
    return below, 1 - below


def student(x, nu, mu, sigma):
    half = mp.mpf(nu) / 2
    return (1 + ((x - mu) / sigma) ** 2 / nu) ** -(half + 0.5) / (sigma * mp.sqrt(nu) * mp.beta(half, 0.5))


def half_student_tails(z, nu):
    return beta_tails(z**2 / (nu + z**2), mp.mpf(0.5), nu / 2, nu / (nu + z**2))


def student_tails(x, nu, mu, sigma):
    smaller = half_student_tails((x - mu) / sigma, nu)[1] / 2
    return (smaller, 1 - smaller) if x < mu else (1 - smaller, smaller)


def laplace_tails(x, mu, b):
    return mp.exp((x - mu) / b) / 2, mp.exp((mu - x) / b) / 2


def skew_normal_tails(x, mu, sigma, alpha):
    """By Owen's integral."""
    z = (x - mu) / sigma
    if z > 0:
        return skew_normal_tails(-z, 0, 1, -alpha)[::-1]
    peak = max(alpha, 0)
    cuts = [alpha, 0, mp.inf] if alpha < 0 else [alpha, mp.inf]
    area = mp.quad(lambda t: mp.exp(z**2 * (peak**2 - t**2) / 2) / (1 + t**2), cuts, maxdegree=6)
    below = area * mp.exp(-(z**2) * (1 + peak**2) / 2) / mp.pi
    return below, 1 - below


def binomial(x, n, p, q):
    return mp.binomial(n, x) * p**x * q ** (n - x)


def binomial_tails(x, n, p, q):
    return (1, 0) if x == n else beta_tails(q, n - x, x + 1, p)


def poisson(x, rate):
    return rate**x * mp.exp(-rate) / mp.factorial(x)


def poisson_tails(x, rate):
    return gamma_tails(rate, x + 1)[::-1]


def beta_binomial(x, n, a, b):
    return mp.binomial(n, x) * mp.beta(x + a, n - x + b) / mp.beta(a, b)


def hypergeometric(x, total, good, n):
    return mp.binomial(good, x) * mp.binomial(total - good, n - x) / mp.binomial(total, n)


def softmax(logits):
    return [mp.exp(each) / mp.fsum(map(mp.exp, logits)) for each in logits]


def ordered_logistic(eta, cutpoints):
    with mp.workdps(500):
        running = [0, *(mp.sigmoid(each - eta) for each in cutpoints), 1]
        return [upper - lower for lower, upper in itertools.pairwise(running)]


def categorical_tails(x, p):
    return mp.fsum(p[: int(x) + 1]), mp.fsum(p[int(x) + 1 :])


def beta_binomial_tails(x, n, a, b):
    return categorical_tails(x, [beta_binomial(k, n, a, b) for k in range(int(n) + 1)])


def hypergeometric_tails(x, total, good, n):
    return categorical_tails(x, [hypergeometric(k, total, good, n) for k in range(int(n) + 1)])
