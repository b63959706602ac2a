import json
import math
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import unsmear as us
from unsmear import theory
from unsmear.theory import meyer

GOLDEN = json.loads((Path(__file__).parent / "reference" / "wavelet_golden.json").read_text())
NORMAL = theory.Supersmooth(c=1 / 4, s=2, L=1 / math.sqrt(2 * math.pi))


def normal_cf(t):
    return np.exp(-(t**2) / 2)


def test_constants_follow_from_the_basis():
    s = 2 * np.pi * np.fft.rfftfreq(256 * 4096, 1 / 4096)
    phi, psi = (
        np.fft.irfft(transform(s)).reshape(256, 4096) * 4096
        for transform in (theory.phi_transform, theory.psi_transform)
    )
    found = {
        "phi_at_0": phi[0, 0],
        "psi_at_half": psi[0, 2048],
        "c_phi": np.abs(phi).sum(axis=0).max(),
        "c_psi": np.abs(psi).sum(axis=0).max(),
        "phi_l1": np.abs(phi).sum() / 4096,
        "psi_l1": np.abs(psi).sum() / 4096,
        "k0": np.sum(phi**2, axis=0).max(),
    }
    stated = {"c_phi": meyer.C_PHI, "c_psi": meyer.C_PSI, "phi_l1": meyer.PHI_L1, "k0": meyer.K0}
    assert_allclose(list(stated.values()), [found[name] for name in stated], rtol=1e-6)
    found["D1_a_8pi_3"], found["D2_a_8pi_3"] = theory.printed_constants()
    found["D1_a_4pi_3"], found["D2_a_4pi_3"] = theory.printed_constants(4 * np.pi / 3)
    found["D1_sharp"], found["D2_sharp"] = theory.SHARP_CONSTANTS
    assert found == pytest.approx(GOLDEN["constants"], rel=1e-6)


@pytest.mark.parametrize("node", GOLDEN["certified_node"])
def test_golden_certified_limits(node):
    given = (np.array(node[key]) for key in ("mean", "second_moment", "kmin", "kmax", "n", "z"))
    assert_allclose(theory.certified_limits(*given), [node["lo"], node["hi"]], atol=1e-8)


def test_golden_bias_bounds_and_besov_norms():
    bounds = [NORMAL.bias_bound(j) for j in GOLDEN["bias_bound"]["j"]]
    assert_allclose(bounds, GOLDEN["bias_bound"]["B"], atol=1e-8)
    norms = theory.besov_norm(normal_cf, 2), theory.besov_norm(normal_cf, 1, 2, 2)
    assert_allclose(norms, [GOLDEN["besov_norm"][key] for key in ("s2_pinf_qinf", "s1_p2_q2")])


@pytest.mark.parametrize("settings", [(0, 0, 1), (2, 0, 1), (-1, 0, 1), (3.5, 0.3, 2), (3, 0, 2)])
def test_bias_bounds_hold(settings):
    edges, x = np.linspace(-16, 16, 2**14 + 1), np.linspace(-3, 3, 601)
    besov = theory.Besov(1, theory.besov_norm(lambda t: 1 / (1 + t**2), 1))
    for law, smoothness in (stats.laplace, besov), (stats.norm, NORMAL):
        sketch = us.Sketch.from_histogram(np.round(1e14 * np.diff(law.cdf(edges))), edges)
        fit = us.deconvolve(sketch, us.NoNoise(), method=us.Wavelet(*settings))
        bias = np.abs(fit.raw(x) - law.pdf(x)).max()
        assert bias < fit.estimate.bias_bound(smoothness) + 1e-6  # the histogram's own error


def test_delta_finds_a_zero_between_its_nodes():
    assert theory.delta(lambda t: np.sinc(t / 1.2345), 0) < 1e-9


def test_rules_solve_their_defining_equations():
    n, unit, a, flat = 1e6, 3.0, 4 * np.pi / 3, 2 * np.pi / 3

    def rate(rule):
        return 2 ** rule.level(n, unit) / unit

    noise_gain = math.exp(0.125 * (a * rate(theory.Theorem2(c0=0.125, margin=0.4))) ** 2)
    assert noise_gain == pytest.approx(n**0.4)
    bias = math.exp(-((flat * rate(theory.Corollary1(smoothness=NORMAL, w=2))) ** 2) / 4)
    assert bias == pytest.approx(n**-0.5)
    balanced = theory.Balanced(smoothness=NORMAL, c0=0.125)
    assert balanced.rate(n) == pytest.approx(math.exp(0.125 * (a * rate(balanced)) ** 2) / n**0.5)
    assert theory.Theorem4(w=2).level(n) == 4


def test_rows_to_halve_the_error():
    # Under normal error the rate is (log n)^(-1/2), so halving it takes n^4 rows.
    assert theory.Theorem2(c0=1).rows_to_halve(1000) == pytest.approx(1e12)
    assert theory.Theorem2(c0=1, s=0.1).rows_to_halve(1000) == math.inf
    rows = theory.Theorem4(w=2).rows_to_halve(1000)
    assert rows / math.log(rows) == pytest.approx(2**7 * 1000 / math.log(1000))


def test_orders_of_propositions_1_and_2():
    given = {"n": 1000, "j": 2, "delta": 0.5, "gmax": 9, "u": 4}
    assert theory.proposition1(**given) == pytest.approx(2 * (3 * math.sqrt(0.04) + 0.04))
    assert theory.proposition2(**given) == pytest.approx(2 * (3 * math.sqrt(0.01) + 0.02))


@pytest.mark.parametrize(
    "build",
    [
        lambda: theory.Besov(0, 1),
        lambda: theory.Supersmooth(1, 2, math.inf),
        lambda: theory.Theorem2(c0=1, margin=0.5),
        lambda: theory.Theorem3(s=1, w=-1),
    ],
)
def test_bad_constants(build):
    with pytest.raises(us.InputError):
        build()
