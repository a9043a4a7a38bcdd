"""What a config gives is fixed, and what it leaves out is inferred."""

import pytest

from pcatde_dist.errors import InputError
from pcatde_dist.sampler.registry import variables
from tests.maps.skies import array_band, prepare

BANDS = [array_band(name) for name in "ABC"]


def test_all_that_is_left_out_is_inferred():
    problem = prepare(*BANDS, model={"ideal": True}).problem
    both, whole = (
        ("B", "C"),
        dict.fromkeys(("slope", "color_correlation", "fourier_rms", "fourier_index"), ()),
    )
    assert problem.inferred == whole | dict.fromkeys(("color_ratio", "color_dex", "fourier_color"), both)
    assert problem.sources.confusion_flux is None and problem.sources.breaks
    assert {"counts", *problem.inferred} < set(variables(problem))
    assert variables(problem)["color_correlation"].labels["color_pair"] == ["B_C"]


def test_each_gaussian_field_has_its_switch():
    fields = (problem := prepare(*BANDS).problem).fields
    assert fields.faint and fields.cloud_colors is not None and not problem.fourier
    assert fields.correlated == fields.rescaled == ("A", "B", "C")
    bands = BANDS[0] | {"correlated_noise": False}, BANDS[1] | {"infer_error_scale": False}, BANDS[2]
    problem = prepare(*bands, sources={"confusion": False}, fourier={"order": 3}).problem
    assert not problem.fields.faint and problem.fields.cloud_colors is None and problem.fourier.order == 3
    assert (problem.fields.correlated, problem.fields.rescaled) == (("B", "C"), ("A", "C"))
    assert prepare(*BANDS, fourier={"colors": {"C": 2}}).problem.fields.fixed_colors == ("C",)


def test_all_that_is_given_is_fixed():
    sources = {
        "slope": [1, 3],
        "breaks": "50 mJy",
        "min_flux": "9 mJy",
        "confusion": False,
        "color_correlation": 0,
    }
    sources["colors"] = {"B": {"ratio": 2}, "C": {"dex": 0.1}}
    fourier = {"index": -3, "colors": {"C": 0}}
    problem = prepare(
        BANDS[0] | {"infer_error_scale": True}, *BANDS[1:], sources=sources, fourier=fourier
    ).problem
    by_band = {"color_ratio": ("C",), "color_dex": ("B",), "fourier_color": ("B",), "error_scale": ("A",)}
    assert problem.inferred == by_band | {"fourier_rms": (), "color_drift": ("C",)}
    assert (problem.sources.slope, problem.sources.later_slopes, list(problem.sources.knots)) == (
        1,
        (3,),
        [9, 50],
    )
    assert problem.fourier.colors[2] == 0


def test_sources_go_on_under_a_high_min_flux_to_the_default_one():
    usual, high = (prepare(BANDS[0], sources=given).problem.sources for given in ({}, {"min_flux": "30 mJy"}))
    assert list(high.knots[:2]) == [usual.min_flux, 30]


@pytest.mark.parametrize(
    ("sources", "cause"),
    [
        ({"slope": [2, 3]}, "one more slope than breaks"),
        ({"slope": [2, 1], "breaks": "9 mJy"}, "greater than 1"),
        ({"breaks": ["9 mJy", "8 mJy"]}, "must rise"),
        ({"breaks": ["9 adu"]}, "are in mJy"),
    ],
)
def test_bad_power_laws_are_refused(sources, cause):
    with pytest.raises(InputError, match=cause):
        prepare(BANDS[0], sources=sources)
