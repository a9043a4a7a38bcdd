"""From a map's own unit to mJy/beam, through one solid angle a band."""

from typing import NamedTuple

from astropy import units as u

from pcatde_dist.config.units import COUNTS, K_CMB, LEVELS, TEMPERATURES, flux_unit_of, is_one_of
from pcatde_dist.errors import InputError
from pcatde_dist.maps.layers import Layer

CMB_TEMPERATURE = 2.7255 * u.K  # Fixsen 2009


class Calibration(NamedTuple):
    key: str  # the band's, for messages
    flux_unit: u.UnitBase  # mJy, or one of COUNTS
    beam_pixels: float  # the solid angle, in pixels
    solid_angle: float | None  # and in arcsec2
    frequency: u.Quantity | None = None

    def factor(self, unit: u.UnitBase, key: str) -> float:
        """What turns a level in `unit` into mJy/beam, or for a map in counts into its own unit."""
        in_counts = self.flux_unit in COUNTS
        if flux_unit_of(unit) != self.flux_unit or not is_one_of(unit, LEVELS):
            wanted = self.flux_unit if in_counts else "a unit like mJy/beam, MJy/sr or Jy/pixel"
            raise InputError(f"{key}: is in {unit}, but this band needs {wanted}")
        if in_counts:
            return float(unit.to(self.flux_unit))
        if unit.is_equivalent(u.mJy / u.beam):
            return float(unit.to(u.mJy / u.beam))
        if unit.is_equivalent(u.mJy / u.pix):
            return float(unit.to(u.mJy / u.pix)) * self.beam_pixels
        if self.solid_angle is None:
            raise InputError(
                f"{key}: {unit} needs a pixel scale, and there is no WCS; set {self.key}.pixel_size"
            )
        brightness = self._brightness(unit, key) if is_one_of(unit, TEMPERATURES) else 1 * unit
        return float(brightness.to_value(u.mJy / u.arcsec**2)) * self.solid_angle

    def level(self, quantity: u.Quantity, key: str) -> float:
        return float(quantity.value) * self.factor(quantity.unit, key)

    def _brightness(self, unit: u.UnitBase, key: str) -> u.Quantity:
        if self.frequency is None:
            raise InputError(
                f'{key}: {unit} needs a frequency; set {self.key}.frequency, as in "230 GHz". Plain K is a '
                f'Rayleigh-Jeans temperature, so for a CMB map also set {self.key}.unit, as in "uK_CMB"'
            )
        return in_mjy_sr(1 * unit, self.frequency) * u.MJy / u.sr


def in_mjy_sr(level: u.Quantity, frequency: u.Quantity) -> float:
    """From a surface brightness, a CMB temperature or a Rayleigh-Jeans one."""
    if level.unit.is_equivalent(K_CMB):
        law = u.thermodynamic_temperature(frequency, CMB_TEMPERATURE)
        return float((level.to_value(K_CMB) * u.K).to_value(u.MJy / u.sr, law))
    return float(level.to_value(u.MJy / u.sr, u.brightness_temperature(frequency)))


def image_unit(layer: Layer, given: u.UnitBase | None, key: str) -> u.UnitBase:
    """The config's word settles it; a header must be clear."""
    if given is not None:
        return given
    found = layer.units()
    # MJy/beam is far likelier a slip for mJy/beam than the truth.
    if (
        len(found) == 1
        and not isinstance(found[0], str)
        and found[0] != u.MJy / u.beam
        and is_one_of(found[0], LEVELS)
    ):
        return found[0]
    said = " and ".join(repr(str(unit)) for unit in found)
    cause = f"its units {said} conflict" if found[1:] else f"its unit {said} is unclear" if found else ""
    raise InputError(
        f"{layer.label}: {cause or 'it has no unit'}; "
        f'set {key}.unit to "Jy/beam", "mJy/beam", "MJy/sr", "Jy/pixel", "K", "K_CMB", "adu" or "adu/s"'
    )
