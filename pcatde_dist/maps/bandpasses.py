"""What a band makes of a spectrum of extended emission."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from astropy import units as u
from numpy.typing import ArrayLike

from pcatde_dist.arrays import Floats
from pcatde_dist.config.sz import FREQUENCIES
from pcatde_dist.maps.sz_spectrum import sz_spectrum
from pcatde_dist.maps.tables import UserTable

LIGHT = 299_792.458  # GHz um
_COLUMNS = frozenset({"band", "frequency", "response"})


class Edges(NamedTuple):
    """A response that is a power law between two logistic edges, in GHz."""

    low: float
    low_width: float
    high: float
    high_width: float
    power: float


# By wavelength. They are fitted to ESA's responses for extended emission.
SPIRE_EDGES: dict[float, Edges] = {
    250: Edges(1037.9, 12.9, 1423.2, 23.6, -2.43),
    350: Edges(744.5, 10.9, 1014.8, 10.4, -2.95),
    500: Edges(489.4, 1.8, 731.1, 6.7, -1.53),
}


class Bandpass(NamedTuple):
    frequencies: Floats  # GHz
    weights: Floats

    @classmethod
    def at(cls, frequency: float) -> "Bandpass":
        return cls(np.array([frequency]), np.ones(1))

    @classmethod
    def calibrated(cls, frequencies: Floats, response: Floats, nominal: float | None) -> "Bandpass":
        """As Herschel's and Planck's maps are: right at the nominal frequency, if nu I is constant."""
        weights = response * np.gradient(frequencies)
        nominal = nominal or float(np.average(frequencies, weights=weights))
        return cls(frequencies, weights / (weights @ (nominal / frequencies)))

    def sz(self, temperature: ArrayLike) -> Floats:
        """In MJy/sr at y = 1."""
        return np.asarray(sz_spectrum(self.frequencies, np.expand_dims(temperature, -1)) @ self.weights)


def bandpass_of(name: str, wavelength: float, table: Path | None = None) -> Bandpass | None:
    """From the table, or else SPIRE's fit, or else at the wavelength alone. That is in um, and may be NaN."""
    nominal = LIGHT / wavelength if np.isfinite(wavelength) else None
    if table:
        return Bandpass.calibrated(*_read_response(table, name), nominal)
    if edges := SPIRE_EDGES.get(wavelength):
        at = np.linspace(edges.low - 8 * edges.low_width, edges.high + 8 * edges.high_width, 300)
        outside = np.exp((edges.low - at) / edges.low_width) + np.exp((at - edges.high) / edges.high_width)
        return Bandpass.calibrated(at, at**edges.power / (1 + outside), nominal)
    return Bandpass.at(nominal) if nominal and FREQUENCIES[0] <= nominal <= FREQUENCIES[1] else None


def _read_response(path: Path, name: str) -> tuple[Floats, Floats]:
    table = UserTable(path, _COLUMNS.issubset)
    if not _COLUMNS.issubset(table.keys):
        raise table.lacks('the columns "band", "frequency" and "response"')
    frequency, response = table.numbers("frequency", u.GHz, "GHz"), table.numbers("response", u.one)
    rows = np.flatnonzero(np.char.lower(table.text("band")) == name.lower())
    if not len(rows):
        raise table.fault(f"it has no rows for the band {name!r}")
    frequency, response = (values[rows[np.argsort(frequency[rows])]] for values in (frequency, response))
    is_within = FREQUENCIES[0] <= frequency[0] and frequency[-1] <= FREQUENCIES[1]
    if len(set(frequency)) < max(len(rows), 2) or not is_within or response.sum() <= 0:
        raise table.fault(
            "{} needs a positive response at two or more different frequencies, from {:g} to {:g} GHz".format(
                name, *FREQUENCIES
            )
        )
    return frequency, response
