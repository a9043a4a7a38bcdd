"""Mask planes whose bits each mean something, and not all of them that a pixel is bad."""

from collections.abc import Iterable
from functools import reduce
from operator import or_

import numpy as np

from pcatde_dist.arrays import Bools, Floats
from pcatde_dist.config.fields import suggestion
from pcatde_dist.errors import InputError
from pcatde_dist.maps.layers import Layer

# Of Rubin's and HSC's bits, those that lie on sources or that record a correction already made.
HARMLESS = frozenset(
    {"DETECTED", "DETECTED_NEGATIVE", "NOT_DEBLENDED", "BRIGHT_OBJECT", "INJECTED", "INJECTED_CORE", "FAKE"}
    | {"CLIPPED", "REJECTED", "INEXACT_PSF", "SENSOR_EDGE", "CROSSTALK"}
)
# By telescope, the values in a DQ plane that mean saturation, and that leave a pixel out. JWST's pipeline
# sums up its other flags in DO_NOT_USE (1); 512 is NON_SCIENCE.
DQ_BITS = {"HST": (256, -1), "JWST": (2, 1 | 512)}


class QualityBits:
    def __init__(self, mask: Layer, ignored: Iterable[str | int]) -> None:
        self._named = _named_bits(mask)
        telescope = str(mask.card("TELESCOP")).upper() if mask.name == "DQ" else ""
        self._saturation, self._fatal = DQ_BITS.get(telescope, (self._named.get("SAT", 0), -1))
        values = [
            self._named.get(bit.upper(), 0) if isinstance(bit, str) else bit for bit in (*HARMLESS, *ignored)
        ]
        self._fatal &= ~reduce(or_, values, 0)

    @property
    def is_selective(self) -> bool:
        return self._fatal != -1

    def bad(self, values: Floats) -> Bools:
        return np.asarray(_bits(values) & self._fatal != 0 if self.is_selective else values != 0)

    def saturated(self, values: Floats) -> Bools:
        return np.asarray(self.bad(values) & (_bits(values) & self._saturation != 0))

    def describe(self, values: Floats) -> str:
        """The bits that leave these pixels out."""
        present = int(np.bitwise_or.reduce(_bits(values), None)) & self._fatal
        names = {value: name for name, value in self._named.items()}
        return ", ".join(names.get(1 << bit, str(1 << bit)) for bit in range(63) if present >> bit & 1)


def require_bit_names(ignored: Iterable[str | int], masks: list[Layer], key: str) -> None:
    names = [name for mask in masks for name in _named_bits(mask)]
    for bit in ignored:
        if isinstance(bit, str) and bit.upper() not in names:
            hint = suggestion(bit, names) if names else "its masks name none, so give the bit's value"
            raise InputError(f"{key}.mask_ignores: no bit is called {bit!r}; {hint}")


def _named_bits(mask: Layer) -> dict[str, int]:
    """Their values, from cards such as MP_DETECTED = 5."""
    bits = {key[3:].upper(): mask.card(key) for key in mask.headers[0] if key.upper().startswith("MP_")}
    return {name: 1 << bit for name, bit in bits.items() if isinstance(bit, int) and 0 <= bit < 63}


def _bits(values: Floats) -> np.ndarray:
    return np.nan_to_num(values).clip(-(2.0**62), 2.0**62).astype(np.int64)
