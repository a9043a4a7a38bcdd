"""A mock as a folder of ordinary files."""

from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
from astropy import units as u
from astropy.io import fits
from astropy.table import Column, Table

from pcatde_dist.config import wcs_header
from pcatde_dist.config.mock import MockSettings
from pcatde_dist.config.planes import ArrayPlane, TableInMemory
from pcatde_dist.errors import InputError
from pcatde_dist.mocks.catalogs import catalog_table
from pcatde_dist.mocks.cluster import TEMPLATE_NAME
from pcatde_dist.mocks.simulate import Mock, map_hdu

CONFIG_NAME = "config.toml"


def write_mock(mock: Mock, recipe: MockSettings, realization: int, folder: Path) -> None:
    """Into a new or empty folder."""
    (folder / "truth").mkdir(parents=True)
    config = mock.settings.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    for band, settings, section in zip(mock.bands, mock.settings.bands, config["bands"], strict=True):
        section["image"] = f"{band.name}.fits"
        del section["error"]
        if len(section.get("fwhm", ())) == 1:
            section["fwhm"] = section["fwhm"][0]
        (image,) = settings.image
        assert isinstance(image, ArrayPlane)
        planes = [
            fits.ImageHDU(image.values, image.header, "IMAGE"),
            map_hdu(band, band.error, band.level_unit, "ERROR"),
        ]
        _write_planes(folder / section["image"], planes)
    _write_template_arrays(mock, config.get("templates", []), folder)
    if any(isinstance(band.psf, ArrayPlane) for band in mock.settings.bands):
        raise InputError("bands.psf: a config file cannot point to an array; save it as a FITS file")
    if (lens := mock.settings.lens) and any(isinstance(each, ArrayPlane) for each in lens.deflections or ()):
        raise InputError("lens.deflections: a config file cannot point to an array; save it as a FITS file")
    if (known := mock.settings.known) and isinstance(known.table, TableInMemory):
        config["known"]["table"] = "known.ecsv"
        known.table.table.write(folder / "known.ecsv")
    _write_truth(mock, folder / "truth")
    record = tomli_w.dumps({"mock": recipe.model_dump(mode="json", exclude_unset=True, exclude_none=True)})
    (folder / "truth" / "mock.toml").write_text(f"# Realization {realization} of:\n{record}", "utf-8")
    (folder / CONFIG_NAME).write_text(_toml(config), "utf-8")


def _toml(config: dict[str, Any]) -> str:
    """With each band and template as a [[section]], as people write them."""
    parts = []
    for key, value in config.items():
        for table in value if isinstance(value, list) else [value]:
            text = tomli_w.dumps({key: table}).removeprefix(f"[{key}]\n")
            parts.append(f"[[{key}]]\n{text}" if isinstance(value, list) else f"[{key}]\n{text}")
    return "\n".join(parts)


def _write_template_arrays(mock: Mock, sections: list[dict[str, Any]], folder: Path) -> None:
    for template, section in zip(mock.settings.templates, sections, strict=True):
        for name, plane in template.maps.items():
            if isinstance(plane, ArrayPlane):
                hdu = fits.PrimaryHDU(plane.values, wcs_header.as_header(plane.header))
                hdu.header.remove("EXTNAME", ignore_missing=True)
                if plane.unit is not None:
                    hdu.header["BUNIT"] = str(plane.unit)
                section["maps"][name] = f"{template.name}_{name}.fits"
                hdu.writeto(folder / section["maps"][name])


def _write_truth(mock: Mock, folder: Path) -> None:
    truth = mock.truth
    catalog_table(mock.bands, truth.galaxies).write(folder / "catalog.fits")
    for b, band in enumerate(mock.bands):
        planes = [
            map_hdu(band, images[b], band.level_unit, name)
            for name, images in sorted(truth.components.items())
        ]
        if band.name in truth.cluster.templates:
            planes.append(map_hdu(band, truth.cluster.templates[band.name], None, "TEMPLATE"))
        _write_planes(folder / f"{band.name}.fits", planes, OFFSET=truth.offsets[b])
    if truth.cluster.amplitudes:
        _amplitude_table(mock).write(folder / "amplitudes.ecsv")


def _amplitude_table(mock: Mock) -> Table:
    bands = [band for band in mock.bands if band.name in mock.truth.cluster.amplitudes]
    levels = np.array([mock.truth.cluster.amplitudes[band.name] for band in bands])
    brightness = levels * u.mJy / ([band.solid_angle or np.nan for band in bands] * u.arcsec**2)
    return Table(
        {
            "template": [f"{TEMPLATE_NAME}_{band.name}" for band in bands],
            "amplitude": Column(levels, unit=bands[0].level_unit),
            "brightness": brightness.to(u.MJy / u.sr),
        },
        meta={"y": cluster.y, "temperature_keV": cluster.temperature}
        if (cluster := mock.truth.cluster).y
        else {},
    )


def _write_planes(path: Path, planes: list[fits.ImageHDU], **cards: float) -> None:
    primary = fits.PrimaryHDU()
    primary.header.update(ORIGIN="pcatde mock", **cards)
    fits.HDUList([primary, *planes]).writeto(path)
