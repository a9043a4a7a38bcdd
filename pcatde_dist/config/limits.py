"""The largest inputs that are accepted. Anything past them is refused before it is allocated."""

from pcatde_dist.errors import InputError

MAX_BANDS = 16
MAX_CHAINS = 1024
MAX_TEMPLATES = 32
MAX_FOURIER_ORDER = 1000
ORDER_ON_ANY_MAP = 30  # above it, the order is also at most the first band's longer side in pixels
MAX_BREAKS = 12
MAX_KNOWN = 100_000
MAX_PIXELS = 40_000_000  # of one band after its cutout
MAX_TOTAL_PIXELS = 100_000_000  # of all bands
MAX_PSF_PIXELS = 4097**2
MAX_MARGIN = 500  # reference pixels
MAX_SOURCES = 5_000_000  # expected
BEAM_WIDTHS = (0.8, 60.0)  # FWHM in pixels
MAX_SIGNAL_TO_NOISE = 1e7  # of one pixel; single precision keeps no noise under a brighter one


def require_plausible(over_noise: float, key: str) -> None:
    if not 1 / MAX_SIGNAL_TO_NOISE < over_noise < MAX_SIGNAL_TO_NOISE:
        raise InputError(f"{key}: {over_noise:.2g} times the noise is absurd; check its unit and the map's")
