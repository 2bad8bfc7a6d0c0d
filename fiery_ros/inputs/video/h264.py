"""Notices a lost H.264 packet. FFmpeg hides that, and smears the pictures up to a keyframe."""

import re
from contextlib import suppress

_SLICE, _IDR_SLICE, _SPS = 1, 5, 7
_PROFILES_WITH_CHROMA_FORMAT = {44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244}
_HEADER_BYTES = 512


class LossDetector:
    """Each slice has a frame_num, which is one more than that of the last reference picture."""

    def __init__(self) -> None:
        self._frame_num_bits = 0
        self._reference_num: int | None = None

    def follows_loss(self, packet: bytes) -> bool:
        with suppress(
            IndexError, ValueError
        ):  # A header that is cut off is the decoder's to refuse.
            for start in re.finditer(b"\0\0\1", packet):
                unit = packet[start.end() : start.end() + _HEADER_BYTES]
                kind, is_reference = unit[0] & 0x1F, bool(unit[0] & 0x60)
                if kind == _SPS:
                    self._frame_num_bits = _frame_num_bits(_Bits(unit[1:]))
                elif kind in (_SLICE, _IDR_SLICE) and self._frame_num_bits:
                    return self._skips(_Bits(unit[1:17]), is_reference) and kind == _SLICE
        return False

    def _skips(self, header: "_Bits", is_reference: bool) -> bool:
        for _ in "first_mb_in_slice", "slice_type", "pic_parameter_set_id":
            header.golomb()
        number, last = header.take(self._frame_num_bits), self._reference_num
        self._reference_num = number if is_reference else number - 1
        return last is not None and (number - last) % 2**self._frame_num_bits > 1


class _Bits:
    def __init__(self, escaped: bytes) -> None:
        self._bits = "".join(f"{byte:08b}" for byte in escaped.replace(b"\0\0\3", b"\0\0"))

    def take(self, count: int) -> int:
        taken, self._bits = self._bits[:count], self._bits[count:]
        return int(taken, 2)

    def golomb(self) -> int:
        return self.take(2 * self._bits.index("1") + 1) - 1


def _frame_num_bits(sps: _Bits) -> int:
    """By section 7.3.2.1.1 of the standard."""
    profile, _constraints_and_level, _id = sps.take(8), sps.take(16), sps.golomb()
    if profile in _PROFILES_WITH_CHROMA_FORMAT:
        is_444 = sps.golomb() == 3
        if is_444 and sps.take(1):
            return 0  # Separate colour planes, whose slices have another header
        _luma_depth, _chroma_depth, _bypass = sps.golomb(), sps.golomb(), sps.take(1)
        for index in range((12 if is_444 else 8) if sps.take(1) else 0):
            _skip_scaling_list(sps, (16 if index < 6 else 64) if sps.take(1) else 0)
    return min(sps.golomb() + 4, 16)


def _skip_scaling_list(sps: _Bits, size: int) -> None:
    scale = 8
    for _ in range(size):
        code = sps.golomb()
        scale = (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256
        if not scale:
            break
