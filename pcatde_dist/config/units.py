"""Units as headers and people spell them."""

import re
import warnings
from contextlib import nullcontext

from astropy import units as u

_SPELLINGS = {
    "jy": "Jy",
    "jansky": "Jy",
    "ujy": "uJy",
    "njy": "nJy",
    "beam": "beam",
    "bm": "beam",
    "sr": "sr",
    "ster": "sr",
    "steradian": "sr",
    **dict.fromkeys(["pix", "pixel", "pixels", "px"], "pix"),
    **dict.fromkeys(["adu", "dn", "count", "counts", "ct", "cts", "electron", "electrons"], "adu"),
    **dict.fromkeys(["arcsec", "arcsecs", "arcseconds"], "arcsec"),
    **dict.fromkeys(["arcmin", "arcmins", "arcminutes"], "arcmin"),
    **dict.fromkeys(["deg", "degree", "degrees"], "deg"),
    **dict.fromkeys(["sec", "secs", "second", "seconds"], "s"),
    **dict.fromkeys(["mins", "minutes"], "min"),
    "hours": "h",
    "kelvin": "K",
    "days": "d",
}
_NUMBER_AND_UNIT = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(.*?)\s*", re.DOTALL)

_POWER_OF_GROUP = re.compile(r"\(([^()]*[A-Za-z][^()]*)\)\s*(?:\*\*|\^)?\s*(?:([-+]?\d+)|\(([-+]?\d+)\))")
_TEMPERATURE = re.compile(
    r"\b(m|u|mu|micro)?K(?:[_ ]?\(?(CMB|RJ|T_?mb|T_?b|mb)\)?)(?![A-Za-z])", re.IGNORECASE
)

# A change in the CMB's temperature, where plain K is a Rayleigh-Jeans one.
_CMB_UNITS: dict[str, u.UnitBase] = {}
K_CMB = u.def_unit("K_CMB", prefixes=[(["m"], [], 1e-3), (["u"], [], 1e-6)], namespace=_CMB_UNITS)
COUNTS = (u.adu, u.ct / u.s)  # whether a detector counts electrons or its own steps
FLUXES = (u.mJy, *COUNTS)
TEMPERATURES = (u.K, K_CMB)
LEVELS = (u.mJy / u.beam, u.MJy / u.sr, u.mJy / u.pix, *TEMPERATURES, *COUNTS)


def parse_unit(text: str) -> u.UnitBase:
    """Raises ValueError for a unit that is unknown or ambiguous."""
    text = re.split(r"\s/\s+(?=\S+\s+\S)|\[|#", text.strip().strip("[]"))[0]  # a comment inside the value
    spelt = re.sub("[\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}]", "u", text).replace('"', "arcsec")
    spelt = _POWER_OF_GROUP.sub(_spell_power, _TEMPERATURE.sub(_spell_temperature, spelt))
    spelt = re.sub(r"(?i)\bper\b", "/", re.sub(r"\be-(?=\s*/|$)", "adu", spelt)).replace("'", "arcmin")
    spelt = re.sub(r"[A-Za-z]+", lambda word: _SPELLINGS.get(word[0].lower(), word[0]), spelt)
    if "adu" in spelt:  # where S cannot be siemens
        spelt = re.sub(r"\bS(?![A-Za-z])", "s", spelt)
    if "MJY" in spelt or "mjy" in spelt:
        if "sr" not in spelt:
            raise ValueError(f"{text!r} could mean mJy or MJy")
        spelt = re.sub("MJY|mjy", "MJy", spelt)
    try:
        # Enabled only for a moment, since other packages define K_CMB too.
        known = u.set_enabled_units(_CMB_UNITS) if "CMB" in spelt else nullcontext()
        with known, warnings.catch_warnings(action="ignore"):
            unit = u.Unit(spelt.strip())
    except ValueError:
        raise ValueError(f"{text!r} is not a known unit") from None
    if getattr(unit, "scale", 1) <= 0:
        raise ValueError(f"{text!r} is not a known unit")
    return _as_counts(unit)


def _spell_power(match: re.Match[str]) -> str:
    """astropy reads no power of a bracket, and no division inside one."""
    unit = parse_unit(match[1]) ** int(match[2] or match[3])
    if unit.scale != 1:
        raise ValueError(f"{match[0]!r} is not a known unit")
    factors = (f"{base}({power})" for base, power in zip(unit.bases, unit.powers, strict=True))
    return f"({' '.join(factors)})"


def _spell_temperature(match: re.Match[str]) -> str:
    prefix = (match[1] or "").lower()
    return (prefix if prefix in ("", "m") else "u") + ("K_CMB" if match[2].upper() == "CMB" else "K")


def _as_counts(unit: u.UnitBase) -> u.UnitBase:
    """Counts are those of a pixel whether or not the unit says so."""
    powers = dict(zip(unit.bases, unit.powers, strict=True))
    if power := powers.get(u.adu):
        if powers.get(u.pix) == -power:
            unit *= u.pix**power
        if powers.get(u.s) == -power:
            unit *= (u.ct / u.adu) ** power
    return unit


def is_unit(text: str) -> bool:
    """Not a number, nor an equinox, which astropy would take for a power of joules."""
    try:
        return not re.fullmatch(r"[JBjb]?\d{4}.*", text) and bool(parse_unit(text).bases)
    except ValueError:
        return False


def flux_unit_of(level: u.UnitBase) -> u.UnitBase:
    return next((unit for unit in COUNTS if level.is_equivalent(unit)), u.mJy)


def parse_quantity(text: str) -> u.Quantity:
    match = _NUMBER_AND_UNIT.fullmatch(text.replace("\N{MINUS SIGN}", "-"))
    if not match or (re.match(r"[\d,.]", match[2]) and not match[2].startswith("1 /")):
        raise ValueError(f"{text!r} is not a number, with a decimal point, and a unit")
    return float(match[1]) * parse_unit(match[2])


def format_quantity(quantity: u.Quantity) -> str:
    """Text that parses back to the same bits."""
    return f"{str(float(quantity.value)).removesuffix('.0')} {quantity.unit}".strip()


def is_one_of(unit: u.UnitBase, kinds: tuple[u.UnitBase, ...]) -> bool:
    return any(unit.is_equivalent(kind) for kind in kinds)
