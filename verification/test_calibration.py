"""The quick form of simulation-based calibration."""

from dataclasses import replace

from verification.calibration import is_uniform, p_values, ranks


def test_the_truth_ranks_uniformly_among_the_draws():
    found = p_values([ranks(seed, doublings=0) for seed in range(1000, 1032)], bins=4)
    assert is_uniform(found), found


def test_it_does_with_the_gaussian_fields():
    found = p_values([ranks(seed, doublings=0, fields=True) for seed in range(1000, 1032)], bins=4)
    assert is_uniform(found), found


def test_it_does_with_rare_colours_and_resolved_sources():
    found = p_values([ranks(seed, doublings=0, sources=True) for seed in range(1000, 1032)], bins=4)
    assert is_uniform(found), found


def test_it_does_with_a_list():
    found = p_values([ranks(seed, doublings=0, listed=True) for seed in range(1000, 1032)], bins=4)
    assert is_uniform(found), found


def test_it_does_not_under_the_wrong_prior():
    def crowded(problem):
        return replace(problem, sources=replace(problem.sources, penalty=3.0))

    assert not is_uniform(p_values([ranks(seed, crowded, doublings=0) for seed in range(1000, 1012)], bins=4))
