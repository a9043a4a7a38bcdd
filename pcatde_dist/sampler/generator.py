"""A random generator as an array, which a state can hold."""

import numpy as np
from numpy.typing import NDArray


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
