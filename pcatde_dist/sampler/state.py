"""What passes between a chain and its coordinator. Plain data, with no numba."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcatde_dist.model.catalog import Catalog

# All that a chain remembers, its random generator and tuning included. Shapes vary from draw to draw.
ChainState = dict[str, NDArray[Any]]


class Draws(NamedTuple):
    values: dict[str, NDArray[Any]]  # by the names in `model.variables`, each with a leading draw axis
    catalogs: list[Catalog]  # one a draw, in float32


X, Y, FLUX = range(3)  # the columns of a state's "sources"; the other bands' fluxes follow


def band_factors(state: ChainState) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each band's factor on the Fourier terms, and that on its weights."""
    return state["fourier_color"], state["error_scale"] ** -2


def pack_generator(rng: np.random.Generator) -> NDArray[np.uint64]:
    state = rng.bit_generator.state
    words = [*divmod(state["state"]["state"], 2**64), *divmod(state["state"]["inc"], 2**64)]
    return np.array([*words, state["has_uint32"], state["uinteger"]], np.uint64)


def unpack_generator(packed: NDArray[np.uint64]) -> np.random.Generator:
    high, low, step_high, step_low, has_spare, spare = packed.tolist()
    bits = np.random.PCG64(0)
    bits.state = {
        "bit_generator": "PCG64",
        "state": {"state": high << 64 | low, "inc": step_high << 64 | step_low},
        "has_uint32": has_spare,
        "uinteger": spare,
    }
    return np.random.Generator(bits)
