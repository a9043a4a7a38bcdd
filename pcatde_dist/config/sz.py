"""The [sz] section: what turns a template's amplitudes into Compton y and a temperature."""

from typing import Annotated

from astropy import units as u
from pydantic import AfterValidator, BeforeValidator, Field

from pcatde_dist.config.fields import AS_TEXT, Frequency, Name, Number, Section, as_list, quantity
from pcatde_dist.config.planes import File
from pcatde_dist.config.units import TEMPERATURES

HOTTEST = 75.0  # keV
FREQUENCIES = (1.0, 3000.0)  # GHz: the range of the spectrum
_BRIGHTNESSES = (u.MJy / u.sr, *TEMPERATURES)


def _in_spectrum(given: u.Quantity) -> u.Quantity:
    if not FREQUENCIES[0] <= given.to_value(u.GHz) <= FREQUENCIES[1]:
        raise ValueError("must be between {:g} and {:g} GHz".format(*FREQUENCIES))
    return given


def _not_too_hot(given: u.Quantity) -> u.Quantity:
    if given > HOTTEST * u.keV:
        raise ValueError(f"must be at most {HOTTEST:g} keV")
    return given


Temperature = Annotated[u.Quantity, quantity((u.keV,), "17 keV"), AfterValidator(_not_too_hot), AS_TEXT]


class TemperatureSettings(Section):
    mean: Temperature
    sd: Temperature


class PlannedMeasurement(Section):
    frequency: Annotated[Frequency, AfterValidator(_in_spectrum)]
    sd: Annotated[u.Quantity, quantity(_BRIGHTNESSES, "0.01 MJy/sr"), AS_TEXT]


class Measurement(PlannedMeasurement):
    """The same template's amplitude, from another telescope."""

    mean: Annotated[u.Quantity, quantity(_BRIGHTNESSES, "-0.2 MJy/sr", "any"), AS_TEXT]


class SzSettings(Section):
    template: Name | None = None
    measurements: Annotated[tuple[Measurement, ...], BeforeValidator(as_list), Field(max_length=100)] = ()
    temperature: TemperatureSettings | None = None  # from X-rays
    bandpasses: File | None = None
    # SPIRE's, from Bendo et al. 2013.
    common_calibration_error: Number = Field(0.04, ge=0, le=0.2)
    band_calibration_error: Number = Field(0.015, ge=0, le=0.2)
