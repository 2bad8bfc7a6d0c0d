"""Seeded instance maps with every kind of error: misses, ghosts, shifts and changed ids."""

import numpy as np


def pair(seed):
    """Our ids and the true ones, `[5, 200, 200]`."""
    rng = np.random.default_rng(seed)
    ours, true = np.zeros((2, 5, 200, 200), np.int32)
    for vehicle in range(1, 41):
        place, move = rng.integers(30, 170, 2), rng.integers(-5, 6, 2)
        size, our_id = rng.integers(4, 12, 2), 100 - vehicle
        for step in range(5):
            our_id += 100 * (rng.random() < 0.1)
            for ids, number, spread in [(true, vehicle, 0), (ours, our_id, 1 + step // 3)]:
                x, y = place + step * move + rng.integers(-spread, spread + 1, 2)
                if rng.random() < 0.9:
                    ids[step, x : x + size[0], y : y + size[1]] = number
    return ours, true
