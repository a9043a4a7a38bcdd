"""Offsets that are found before a run, on small and confused maps."""

import numpy as np
import pytest

from pcatde_dist.config.load import load_settings
from pcatde_dist.inputs.build import build_problem
from pcatde_dist.mocks.simulate import make_mock
from verification.skies import observe


def found(**more):
    recipe = {"size": "5 arcmin", "noise": "2 mJy/beam", "cirrus": {"level": 4}} | more
    problem = build_problem(make_mock(load_settings({"mock": recipe})).settings).problem
    return np.array([band.optics.found[4:] * band.pixel_size for band in problem.bands[1:]])


def test_one_blended_peak_moves_no_band():
    assert not found().any()


def test_two_peaks_that_agree_do():
    offset = found(faults={"offsets": {"PMW": ["6 arcsec", "-4 arcsec"]}})[0]
    assert offset == pytest.approx([6, -4], abs=1.5)


def test_sources_that_the_first_band_does_not_see_move_no_band(tmp_path):
    problem = build_problem(observe("red", 1, tmp_path)[0].settings).problem
    assert not np.any([band.optics.found[4:] for band in problem.bands[1:]])
