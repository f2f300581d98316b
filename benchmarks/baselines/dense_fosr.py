"""FoSR in its n × n form, compiled with numba: five power steps, then a search of all pairs."""

import numba
import numpy as np


@numba.njit(nogil=True, fastmath=True)
def _power_step(
    rows: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    count: int,
    degree: np.ndarray,
    x: np.ndarray,
) -> np.ndarray:
    root = np.sqrt(degree)
    x = x - root * (x * root).sum() / degree.sum()
    scaled, summed = x / root, np.zeros_like(x)
    for e in range(count):
        summed[rows[e]] += weights[e] * scaled[columns[e]]
    x = x + summed / root
    return x / np.sqrt((x * x).sum())


@numba.njit(nogil=True)
def dense_fosr(
    rows: np.ndarray, columns: np.ndarray, weights: np.ndarray, size: int, budget: int
) -> np.ndarray:
    count = len(rows)
    spare = np.zeros(2 * budget, np.int64)
    rows, columns, weights = (
        np.append(rows, spare),
        np.append(columns, spare),
        np.append(weights, np.ones(2 * budget)),
    )
    degree = np.full(size, 1e-9)
    for e in range(count):
        degree[rows[e]] += weights[e]
    np.random.seed(size)
    x, first = 2 * np.random.random(size) - 1, count
    for _ in range(5):
        x = _power_step(rows, columns, weights, count, degree, x)
    for _ in range(budget):
        y = x / np.sqrt(1 + degree)
        products = np.outer(y, y)
        for e in range(count):
            products[rows[e], columns[e]] = np.inf
        np.fill_diagonal(products, np.inf)
        u, v = divmod(np.argmin(products), size)
        if products[u, v] == np.inf:
            break
        rows[count], columns[count], rows[count + 1], columns[count + 1] = u, v, v, u
        count += 2
        degree[u] += 1
        degree[v] += 1
        x = _power_step(rows, columns, weights, count, degree, x)
    return np.stack((rows[first:count], columns[first:count]))
