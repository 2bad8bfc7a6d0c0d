"""What the history keeps of a frame once the encoder has seen it."""

from weakref import WeakSet

from torch import Tensor


class Lifted:
    """A frame's features `[1, C, X, Y]` around its own pose, and the cells its cameras cover."""

    def __init__(self, bev: Tensor, covered: Tensor) -> None:
        self.covered, self.is_finite = covered, bev.sum().isfinite()
        self._features = bev.permute(0, 2, 3, 1)
        self._filled: Tensor | None = None

    def pack(self) -> None:
        """Many cells get no ray, and a second of frames is hundreds of MB: keep only the others."""
        if self._features.is_cpu:  # To pick them on a GPU, the host would have to wait.
            self._filled = self._features.any(-1)
            self._features = self._features[self._filled]

    def bev(self) -> Tensor:
        cells = self._features
        if self._filled is not None:
            cells = cells.new_zeros(*self._filled.shape, cells.shape[-1])
            cells[self._filled] = self._features
        return cells.permute(0, 3, 1, 2)


class LiftedStore:
    """Packing costs time, so one window's worth stays whole, for as long as anything holds it.

    A stream at the model's rate then never packs. The values are the same either way.
    """

    def __init__(self, frames: int) -> None:
        self._frames, self._whole = frames, WeakSet[Lifted]()

    def keep(self, bev: Tensor, covered: Tensor) -> Lifted:
        lifted = Lifted(bev, covered)
        if len(self._whole) < self._frames:
            self._whole.add(lifted)
        else:
            lifted.pack()
        return lifted
