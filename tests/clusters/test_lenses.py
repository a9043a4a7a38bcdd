"""Lensed mocks against a lens's closed forms, and the fit's tables against the mocks."""

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from scipy.integrate import quad
from scipy.spatial import KDTree

from pcatde_dist.config.lens import LensSettings
from pcatde_dist.config.load import load_settings, validate
from pcatde_dist.errors import InputError
from pcatde_dist.inputs.build import build_problem
from pcatde_dist.maps import lenses
from pcatde_dist.maps.grid import Grid
from pcatde_dist.mocks.galaxies import draw_galaxies
from pcatde_dist.mocks.lensing import RayTracer
from pcatde_dist.mocks.simulate import make_mock
from pcatde_dist.mocks.streams import Streams
from pcatde_dist.mocks.survey import load_survey
from pcatde_dist.mocks.truth import Galaxies
from pcatde_dist.model.adjustable import AdjustableTerms
from pcatde_dist.model.catalog import Catalog
from pcatde_dist.model.fields.layers import Fields
from pcatde_dist.sampler.fields.strengths import first_settled
from tests.analysis.examples import header, plain_band

GRID, CENTER = Grid.of_band(plain_band((40, 40))), (19.5, 19.5)
SMALL = {"bands": ["PSW", "PLW"], "size": "3 arcmin", "galaxies": {"min_flux": "1 mJy"}}
GNFW = {"name": "sz", "profile": "gnfw", "center": "14 15 pix", "size": "2 arcmin", "bands": ["PLW"]}


def round_lens(radius=36.0, **settings):
    return lenses.round_lens(validate(LensSettings, settings), "lens", GRID, CENTER, radius)


def images_of(offset, redshift):
    """Of a hundred galaxies that far from the lens: each image's distance from it, and its flux."""
    places = offset * np.exp(1j * np.arange(1, 101))
    sources = Catalog(CENTER[0] + places.real, CENTER[1] + places.imag, np.ones((100, 1)))
    tracer = RayTracer(round_lens(), np.zeros(2), np.full(2, 39.0), 6.0)
    x, y, flux, _ = tracer.images(Galaxies.unlensed(sources, redshift)).catalog
    radii = np.hypot(x - CENTER[0], y - CENTER[1])
    return radii[radii > 0.5], flux[radii > 0.5, 0]  # the triangles round the centre give it a core


def mock_of(**recipe):
    return make_mock(load_settings({"mock": SMALL | recipe}))


def prepared(**changes):
    return build_problem(load_settings(mock_of().settings, changes))


def test_the_distances_are_astropys():
    from astropy.cosmology import FlatLambdaCDM

    distance = FlatLambdaCDM(70, lenses.MATTER_DENSITY).comoving_distance([0.45, 2]).value
    ratios = lenses.distance_ratio(0.45, np.array([0.2, 2]))
    assert ratios == pytest.approx([0, 1 - distance[0] / distance[1]], abs=1e-4)


@pytest.mark.parametrize(("offset", "distances"), [(2, [4, 8]), (9, [15])])
def test_an_isothermal_lens_makes_the_known_images(offset, distances):
    radii, flux = images_of(offset, 2.0)
    assert np.sort(radii) == pytest.approx(np.repeat(distances, 100), abs=0.02)
    assert flux[np.argsort(radii)].reshape(-1, 100).mean(1) == pytest.approx(
        np.divide(distances, offset), rel=0.02
    )


def test_a_galaxy_in_front_is_left_alone():
    np.testing.assert_allclose(images_of(2, 0.3), np.repeat([[2], [1]], 100, 1))


def test_the_nfw_deflection_is_that_of_the_projected_density():
    def mass(radius):
        """Of each shell of the density 1 / (r (1 + r)^2), the part that lies in the cylinder."""
        outside = quad(lambda r: r / (1 + r) ** 2 * (1 - np.sqrt(1 - (radius / r) ** 2)), radius, np.inf)
        return quad(lambda r: r / (1 + r) ** 2, 0, radius)[0] + outside[0]

    radii = np.array([1.0, 6, 10, 25])
    found = round_lens(profile="nfw", scale_radius="60 arcsec").deflection(CENTER[0] + radii, CENTER[1])[0]
    assert found == pytest.approx([36 / r * mass(r / 10) / mass(0.6) for r in radii], rel=1e-4)


def deflection_maps(signs=(1, 1), unit="arcsec", turn=0.5):
    """Of `round_lens`, on a finer and turned grid."""
    y, x = np.indices((150, 150)) - 74.5
    cards = fits.Header.fromstring(header((150, 150), 1, turn=turn))
    cards.update({"BUNIT": unit} if unit else {})
    return [
        fits.PrimaryHDU(sign * 36 * along / np.hypot(x, y), cards)
        for sign, along in zip(signs, (x, y), strict=True)
    ]


def mapped(maps, **more):
    settings = validate(LensSettings, {"deflections": maps, "redshift": 0.4, "source_redshift": 2} | more)
    return lenses.mapped_lens(settings, "lens", GRID, [])


@pytest.mark.parametrize("form", [{}, {"signs": (-1, 1)}, {"unit": "pixel"}])
def test_deflection_maps_give_the_lens_that_made_them_even_beyond_their_edge(form):
    x, y = np.random.default_rng(0).uniform(0, 39, (2, 50))
    found, true = mapped(deflection_maps(**form)), round_lens()
    np.testing.assert_allclose(found.deflection(x, y), true.deflection(x, y), atol=0.01)
    assert found.efficiency(np.array(1.0)) == pytest.approx(true.efficiency(np.array(1.0)))


@pytest.mark.parametrize(
    ("maps", "cause"),
    [
        (deflection_maps()[::-1], "in that order"),
        (deflection_maps(unit=None), "deflection_unit"),
        (deflection_maps(unit="deg"), "far more"),
    ],
)
def test_unclear_deflection_maps_are_refused(maps, cause):
    with pytest.raises(InputError, match=cause):
        mapped(maps)


def test_the_fits_tables_predict_the_traced_galaxies():
    stated = {"center": "14.5 14.5 pix", "einstein_radius": "30 arcsec", "profile": "nfw"}
    problem = prepared(lens=stated).problem
    settings = load_settings({"mock": SMALL | {"galaxies": {"min_flux": "0.05 mJy"}}})
    survey, lens, floor = load_survey(settings, settings.mock), problem.lens, problem.sources.min_flux
    deflector = lenses.round_lens(validate(LensSettings, stated), "lens", survey[0].grid, (14.5, 14.5), 30)
    drawn = Galaxies.joined(
        [draw_galaxies(settings.mock.galaxies, survey, Streams("galaxies", 0, n)) for n in range(60)]
    )
    seen = RayTracer(deflector, np.full(2, -7.0), np.full(2, 36.0), 6.0).images(drawn).catalog
    seen = seen.take(problem.domain.contains(seen.x, seen.y))

    y, x = np.indices(lens.cells.shape) - problem.domain.border
    inner = np.hypot(x - 14.5, y - 14.5) < 7
    is_inner, flux = inner[problem.domain.pixel(seen.x, seen.y)], seen.flux[:, 0]
    light = np.where(flux < floor, flux, 0) / 60
    deficit = light[is_inner].sum() / inner.sum() - light.sum() / problem.domain.area
    near_floor = np.abs(np.log(flux / floor)) < 0.4
    density = near_floor.sum() / 0.8 / 60 / problem.domain.area
    assert (
        deficit == pytest.approx(density * lens.light[0, 0][lens.cells[inner]].mean(), rel=0.2)
        and deficit < 0
    )
    crowding = is_inner[near_floor].mean() * problem.domain.area / inner.sum()
    assert (
        crowding == pytest.approx(lens.crowding[0, :, 0][lens.cells[inner]].mean(), rel=0.2)
        and crowding < 0.7
    )


@pytest.mark.parametrize("bands", [["PSW", "PLW"], ["PLW", "PSW"]])
def test_the_missing_light_is_redder_than_the_rest_whichever_band_leads(bands):
    mock = make_mock(load_settings({"mock": SMALL | {"bands": bands}}))
    stated = {"center": "7 7 pix", "einstein_radius": "30 arcsec", "profile": "nfw"}
    changes = {"lens": stated, "sources.rare_colors": False}
    problem = build_problem(load_settings(mock.settings, changes)).problem
    settled = first_settled(problem)._replace(floor_density=np.array(1.0))
    images, factors = AdjustableTerms(Fields(problem, settled)).deficit(np.ones(1))
    (column, row), order = problem.fields.lattice.origin, np.argsort(bands)  # PLW comes first
    missing = -images[:, row + 7, column + 7] @ factors
    assert 1.01 < np.divide(*missing[order]) / np.divide(*settled.faint_colors[0, order]) < 2


def test_deflection_maps_give_the_fit_the_same_tables():
    settings = mock_of(center="150 60").settings
    given = {"deflections": deflection_maps(), "source_redshift": 2}
    stated = {"center": "150 60", "einstein_radius": "36 arcsec", "profile": "isothermal"}
    found, true = (
        build_problem(load_settings(settings, {"lens": each | {"redshift": 0.4}})).problem.lens
        for each in (given, stated)
    )
    assert (
        np.abs(found.light[0, 0, found.cells] - true.light[0, 0, true.cells]).mean()
        < 0.1 * true.light[0, 0, true.cells].std()
    )
    assert np.abs(np.log(found.crowding[0, found.cells] / true.crowding[0, true.cells])).mean() < 0.03


def test_a_clusters_profile_implies_a_lens_unless_it_is_off():
    lens = prepared(templates=[GNFW]).problem.lens
    assert lens.last.all() and lens.cells[15 + 6, 14 + 6] == 0
    assert prepared(templates=[GNFW], lens={"einstein_radius": "0 arcsec"}).problem.lens is None
    two = prepared(templates=[GNFW, GNFW | {"name": "other", "center": "25 25 pix"}])
    assert (two.problem.lens.cells == lens.cells).all() and any("one lens" in note for note in two.notes)
    assert prepared(templates=[GNFW | {"profile": "gaussian"}]).problem.lens is None
    assert not prepared(
        templates=[GNFW], lens={"einstein_radius": "5 pix", "profile": "nfw"}
    ).problem.lens.last.any()


def test_a_template_map_with_no_lens_is_told_so_and_gives_a_lens_its_centre():
    settings = mock_of(cluster={"preset": "MACS J0025", "center": "12 17 pix"}).settings
    assert any("there is no [lens]" in note for note in build_problem(settings).notes)
    notes = build_problem(load_settings(settings, {"lens": {}})).notes
    assert any("at pixel (12.0, 17.0)" in note for note in notes) and not any(
        "no [lens]" in note for note in notes
    )


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"lens": {}}, "give its center"),
        ({"lens": {"center": "1 1 pix", "einstein_radius": "35 arcmin"}}, "check its unit"),
        ({"lens": {"center": "1 1 pix"}, "model": {"ideal": True}}, "ideal model"),
        ({"lens": {"scale_radius": "1 arcmin", "profile": "isothermal"}}, "nfw"),
        ({"templates": [GNFW | {"size_error": "3 arcmin"}]}, "size_error"),
        ({"templates": [GNFW], "sz": {"template": "zs"}}, "none is called"),
        ({"templates": [GNFW], "sz": {"temperature": {"mean": "17", "sd": "1 keV"}}}, "unit"),
    ],
)
def test_a_bad_setting_names_its_cause(changes, cause):
    with pytest.raises(InputError, match=cause):
        prepared(**changes)


def test_a_population_gives_its_own_galaxies_at_its_own_density(tmp_path):
    rows = Table({"Redshift": [1.0, 3.0], "flux_PSW (mJy)": [2.0, 4.0], "flux_PLW (Jy)": [0.001, 0.005]})
    rows.write(tmp_path / "galaxies.csv")
    population = {"population": tmp_path / "galaxies.csv"}
    with pytest.raises(InputError, match="population_area"):
        mock_of(galaxies=population)
    drawn = mock_of(galaxies=population | {"population_area": "0.1 arcmin2"}).truth.galaxies
    assert set(map(tuple, np.column_stack([drawn.redshift, drawn.catalog.flux]))) == {(1, 2, 1), (3, 4, 5)}
    assert len(drawn.redshift) == pytest.approx(20 * 7**2, rel=0.1)


def test_clustered_galaxies_have_the_stated_correlation():
    def pairs(**galaxies):
        settings = load_settings(
            {"mock": {"bands": "PSW", "size": "20 arcmin", "galaxies": {"min_flux": "1 mJy"} | galaxies}}
        )
        drawn = draw_galaxies(
            settings.mock.galaxies, load_survey(settings, settings.mock), Streams("galaxies", 0, 0)
        )
        tree = KDTree(6 * np.column_stack(drawn.catalog[:2]))
        return np.diff(tree.count_neighbors(tree, [15, 25, 180, 220]))[::2]

    near, far = pairs(clustering="4 arcsec") / pairs()
    assert near / far == pytest.approx((1 + 5**-0.8) / (1 + 50**-0.8), abs=0.06)


def test_members_lie_in_the_cluster_and_are_bluer_than_the_field():
    galaxies = mock_of(cluster={"preset": "A1835", "size": "1 arcmin", "members": 200}).truth.galaxies
    is_member = galaxies.redshift == 0.25
    members, color = (
        galaxies.take(is_member).catalog,
        galaxies.catalog.flux[:, 1] / galaxies.catalog.flux[:, 0],
    )
    radii = np.hypot(members.x - 14.5, members.y - 14.5)
    assert (len(radii), radii.max(), np.median(radii), np.median(members.flux[:, 0])) == pytest.approx(
        (200, 10, 5, 3), rel=0.2
    )
    assert np.median(color[is_member]) < 0.6 * np.median(color[~is_member])
