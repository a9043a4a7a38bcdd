import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.wcs import WCS, DistortionLookupTable, Sip
from hypothesis import given, settings
from hypothesis import strategies as st

from pcatde_dist.analysis.components import PosteriorMap, maps_as_fits
from pcatde_dist.errors import InputError
from pcatde_dist.maps.grid import Grid
from pcatde_dist.maps.registration import fit_mapping
from tests.maps.skies import SHAPE, array_band, make_wcs, plane, prepare, read_band, sky


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(
    ra=st.floats(0, 360),
    dec=st.floats(-89.9, 89.9),
    rotation=st.floats(-180, 180),
    pixel=st.floats(2, 20),
    side=st.integers(10, 2000),
    projection=st.sampled_from(["TAN", "SIN", "CAR", "ZEA", "STG", "ARC"]),
    galactic=st.booleans(),
)
def test_the_polynomial_follows_the_wcs(ra, dec, rotation, pixel, side, projection, galactic):
    shape, place = (side, side + 7), SkyCoord(ra, dec, unit="deg")
    center = (place.galactic.l.deg, place.galactic.b.deg) if galactic else (ra, dec)
    axes = [name + projection for name in (("GLON-", "GLAT-") if galactic else ("RA---", "DEC--"))]
    first, second = make_wcs(shape, center=(ra, dec)), make_wcs(shape, pixel, rotation, center, axes)
    mapping = fit_mapping(Grid(shape, first), Grid(shape, second), 5, "")
    x, y = np.random.default_rng(0).uniform(-5, side + 4, (2, 50))
    np.testing.assert_allclose(mapping(x, y), second.world_to_pixel(first.pixel_to_world(x, y)), atol=1.2e-3)


def test_grids_that_share_a_tangent_point_map_linearly():
    second = array_band("B", (12, 15), make_wcs((12, 15), 12), fwhm="36 arcsec")
    band = prepare(array_band(), second).problem.bands[1]
    np.testing.assert_allclose(
        band.from_reference.coefficients, [[[-0.25, 0], [0.5, 0]], [[-0.25, 0.5], [0, 0]]], atol=1e-8
    )
    assert band.from_reference.coefficients[0, 0, 1] == band.from_reference.coefficients[1, 1, 0] == 0


def test_cd_pc_and_crota_are_one_grid():
    cosine, sine, step = np.cos(np.radians(20)), np.sin(np.radians(20)), 6 / 3600
    common = {
        "CTYPE1": "RA---TAN",
        "CTYPE2": "DEC--TAN",
        "CRVAL1": 150,
        "CRVAL2": 2,
        "CRPIX1": 9,
        "CRPIX2": 9,
    }
    scale = {"CDELT1": -step, "CDELT2": step}
    spellings = [
        {"CD1_1": -step * cosine, "CD1_2": -step * sine, "CD2_1": -step * sine, "CD2_2": step * cosine},
        {**scale, "PC1_1": cosine, "PC1_2": sine, "PC2_1": -sine, "PC2_2": cosine},
        {**scale, "CROTA2": 20.0},
    ]
    grids = [Grid.of_band(read_band(plane(sky()[0], wcs=False, **common, **cards))) for cards in spellings]
    assert all(grid.matches(grids[0]) and grid.pixel_size == pytest.approx(6) for grid in grids)
    with pytest.raises(InputError, match="no pixel scale"):
        read_band(plane(sky()[0], wcs=False, **common))


@pytest.mark.parametrize("distorted", [False, True])
def test_a_cutout_keeps_each_pixel_where_it_was_on_the_sky(distorted):
    wcs = make_wcs(
        rotation=30, axes=("RA---TAN-SIP", "DEC--TAN-SIP") if distorted else ("RA---TAN", "DEC--TAN")
    )
    if distorted:
        terms = np.array([[0, 0, 1e-3], [0, 0, 0], [2e-3, 0, 0]])
        wcs.sip = Sip(terms, terms.T, None, None, wcs.wcs.crpix)
    place = wcs.pixel_to_world(19.5, 7.5)
    for center in (place, place.to_string("hmsdms"), f"{place.galactic.to_string(precision=7)} galactic"):
        band = prepare(array_band(wcs=wcs), region={"center": center, "size": "1 arcmin"}).problem.bands[0]
        np.testing.assert_array_equal(band.image, sky()[0][3:13, 15:25])
        np.testing.assert_allclose(Grid.of_band(band).wcs.world_to_pixel(place), 4.5, atol=1e-3)


def with_tables(seed):
    wcs, rng = make_wcs(), np.random.default_rng(seed)
    for name in ("cpdis1", "cpdis2", "det2im1"):
        values = np.float32(0.3 + 0.1 * rng.normal(size=(3, 4)))
        setattr(wcs, name, DistortionLookupTable(values, (1, 1), (-9, -9), (30, 30)))
    return wcs


def test_distortion_tables_reach_the_cutout_the_other_bands_and_the_maps_file(tmp_path):
    first, second = with_tables(0), with_tables(1)
    hdus = first.to_fits()
    hdus[0].data, hdus[0].header["BUNIT"] = sky()[0], "mJy/beam"
    hdus.writeto(tmp_path / "map.fits")
    given = {"image": tmp_path / "map.fits", "fwhm": "3 pix"}
    problem = prepare(
        given, array_band(wcs=second), region={"center": "19.5 7.5 pix", "size": "10 pix"}
    ).problem
    x, y = np.array([0.0, 4, 9]), np.array([9.0, 2, 5])
    places = first.pixel_to_world(x + 15, y + 3)
    assert make_wcs().pixel_to_world(x + 15, y + 3).separation(places).arcsec.min() > 2
    maps = {band.name: {"model": PosteriorMap(*[band.image] * 3, band)} for band in problem.bands}
    fits.HDUList([fits.PrimaryHDU(), *maps_as_fits(problem, maps)]).writeto(tmp_path / "maps.fits")
    with fits.open(tmp_path / "maps.fits") as written:
        for band, within in zip(problem.bands, (1e-6, 0.1), strict=True):
            for wcs in (Grid.of_band(band).wcs, WCS(written[f"{band.name}_MODEL_SD"].header, written)):
                assert wcs.pixel_to_world(*band.from_reference(x, y)).separation(places).arcsec.max() < within


@pytest.mark.filterwarnings("ignore::astropy.wcs.FITSFixedWarning")
def test_a_plate_solution_is_a_wcs():
    cards = {f"AMD{axis}{n}": {1: 67.2, 4: 1e-3}.get(n, 0.0) for axis in "XY" for n in range(1, 21)}
    cards |= {f"PPO{n}": {3: 177500.0, 6: 177500.0}.get(n, 0.0) for n in range(1, 7)}
    cards |= {"PLTRAH": 10, "PLTRAM": 0, "PLTRAS": 0.0, "PLTDECSN": "+", "PLTDECD": 2, "PLTDECM": 0}
    cards |= {"PLTDECS": 0.0, "XPIXELSZ": 25.0, "YPIXELSZ": 25.0, "CNPIX1": 3000, "CNPIX2": 9000}
    image = plane(sky()[0], wcs=False, EQUINOX=2000.0, **cards)
    region = {"center": "19.5 7.5 pix", "size": "10 pix"}
    band = prepare({"image": image, "fwhm": "3 pix"}, region=region).problem.bands[0]
    place = WCS(image.header).pixel_to_world(15, 3)
    assert Grid.of_band(band).wcs.pixel_to_world(0, 0).separation(place).arcsec < 1e-3
    assert band.pixel_size == pytest.approx(1.68, rel=0.01)


def test_bands_with_no_wcs_share_one_grid():
    bare = {"wcs": None, "fwhm": "3 pix"}
    region = {"center": "10 10 pix", "size": "9 pix"}
    bands = prepare(array_band() | bare, array_band("B") | bare, region=region).problem.bands
    np.testing.assert_allclose(bands[1].from_reference(np.array(2.5), np.array(7.0)), (2.5, 7))
    with pytest.raises(InputError, match="no WCS"):
        prepare(array_band(), array_band("B") | bare)
    with pytest.raises(InputError, match="pixel_size"):
        prepare(array_band() | {"wcs": None})
    assert prepare(array_band(pixel_size="6 arcsec") | {"wcs": None}).problem.bands[
        0
    ].beam.fwhm == pytest.approx(3)


@pytest.mark.parametrize("center", [(150.16, 2.2), (153, 2.2), (330.1, -2.2)])
def test_bands_and_regions_that_miss_are_refused(center):
    with pytest.raises(InputError, match="not overlap"):
        prepare(array_band(), array_band("B", wcs=make_wcs(center=center)))
    with pytest.raises(InputError, match="region"):
        prepare(array_band(), region={"center": center, "size": "1 arcmin"})


def test_ecliptic_axes_are_not_taken_for_equatorial_ones():
    with pytest.raises(InputError, match="not equatorial or Galactic"):
        prepare(array_band(wcs=make_wcs(axes=("ELON-TAN", "ELAT-TAN"))))


def test_other_equinoxes_and_axis_orders_land_on_the_same_sky():
    place = SkyCoord(150.1, 2.2, unit="deg").fk4
    old = plane(
        sky()[0], CRVAL1=place.ra.deg, CRVAL2=place.dec.deg, RADESYS="FK4", EQUINOX=1950.0, CUNIT1="DEGREE"
    )
    swapped = plane(sky()[0], wcs=make_wcs(center=(2.2, 150.1), axes=("DEC--TAN", "RA---TAN")))
    for image in (old, swapped):
        band = prepare(array_band(), {"image": image, "fwhm": "18 arcsec"}).problem.bands[1]
        there = Grid.of_band(band).wcs.pixel_to_world(*band.from_reference(np.array(14.5), np.array(11.5)))
        assert there.icrs.separation(place.icrs).arcsec < 0.3
        assert band.usable.sum() > 500


def test_a_galactic_band_across_longitude_zero():
    place = SkyCoord(0, 0, unit="deg", frame="galactic").icrs
    first = make_wcs(center=(place.ra.deg, place.dec.deg))
    second = make_wcs(center=(359.9999, 0), axes=("GLON-CAR", "GLAT-CAR"))
    band = prepare(array_band(wcs=first), array_band("B", wcs=second)).problem.bands[1]
    x, y = np.array([0.0, SHAPE[1]]), np.array([3.0, 9])
    found = Grid.of_band(band).wcs.pixel_to_world(*band.from_reference(x, y))
    assert found.separation(first.pixel_to_world(x, y)).arcsec.max() < 0.01


def test_a_plate_number_alone_is_no_plate_solution():
    assert read_band(plane(sky()[0], PLATEID=266)).pixel_size == pytest.approx(6)
