import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

from handaxe.experiments.analysis.figures import save_figure
from handaxe.experiments.analysis.intervals import margins, mean_of
from handaxe.experiments.analysis.moments import Moments, means_within
from handaxe.experiments.analysis.numbers import numbers_in
from handaxe.experiments.analysis.plots import draw_band, panels

SAMPLES = np.array([[1.0, 2.0], [2.0, 6.0], [6.0, 7.0]])


def test_every_interval_is_students():
    low, high = stats.ttest_1samp(SAMPLES, 0).confidence_interval()
    assert margins(pd.DataFrame(SAMPLES)).to_numpy() == pytest.approx((high - low) / 2)
    assert mean_of(SAMPLES[:, 0]).margin() == pytest.approx((high - low)[0] / 2)


def test_the_numbers_are_those_that_were_drawn():
    figure, (curves, points, mesh, image) = panels(4)
    draw_band(curves, [10, 20], SAMPLES, "red", "mine")
    curves.axhline(3)
    points.errorbar([5, 6], [0, 1], xerr=[1, np.nan], label="ends")
    points.set_yticks([0, 1], ["first", "second"])
    points.barh([1], [4.5])
    figure.colorbar(mesh.pcolormesh([1, 2], [5, 6, 7], SAMPLES))
    image.imshow(SAMPLES)
    line, band, point, bar, cells, pixels = (
        rows for _, rows in numbers_in(figure).groupby(["panel", "mark"], sort=False)
    )
    assert line[["series", "x", "y"]].values.tolist() == [["mine", 10, 3], ["mine", 20, 5]]
    low, _ = stats.ttest_1samp(SAMPLES, 0).confidence_interval()
    assert list(band["low"]) == pytest.approx(low)
    assert set(band["series"]) == {"mine"}
    assert point.iloc[0][["x", "low", "high", "y_name"]].tolist() == [5, 4, 6, "first"]
    assert bar[["x", "y_name"]].values.tolist() == [[4.5, "second"]]
    assert cells.set_index(["x", "y"])["value"][2, 6] == 6
    assert pixels.set_index(["x", "y"])["value"][1, 2] == 7


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("SVG", b"<?xml"), ("pdf", b"%PDF")]
)
def test_a_figure_is_saved_with_its_numbers(tmp_path, monkeypatch, suffix, start):
    monkeypatch.setenv("HOME", str(tmp_path))
    figure, (panel,) = panels(1)
    panel.plot([1, 2], [3, 4])
    path = save_figure(figure, f"~/new/a.{suffix}")
    assert path == tmp_path / "new" / f"a.{suffix}"
    assert path.read_bytes().startswith(start)
    assert list(pd.read_csv(f"{path}.csv")["y"]) == [3, 4]
    with pytest.raises(FileExistsError, match="--overwrite"):
        save_figure(figure, path, overwrite=False)
    with pytest.raises(ValueError, match="must end in"):
        save_figure(figure, tmp_path / "a.jpg")


def test_moments_agree_with_the_samples_kept_whole_however_far_they_are_from_zero():
    samples = 1e9 + np.random.default_rng(1).normal(size=(9, 3))
    samples[:4, 1], samples[:, 2] = np.nan, np.inf
    moments = Moments((3,))
    for some in np.split(samples, [1, 4]):
        moments.add(some)
    mean, margin, count, few = moments.band()
    whole = pd.DataFrame(samples - 1e9).replace(np.inf, np.nan)
    np.testing.assert_allclose(mean - 1e9, whole.mean(), atol=1e-6)
    np.testing.assert_allclose(margin, margins(whole), rtol=1e-6)
    assert list(count) == [9, 5, 0]
    assert not len(few)


def test_a_row_counts_by_the_time_for_which_it_holds():
    starts, widths, values = np.array([[2, 4, 10, 12], [2, 4, 2, 2], [1, 4, np.nan, 7]])
    means = means_within(np.array([0, 1, 5, 11, 20]), starts, widths, values[None, :, None])
    np.testing.assert_array_equal(means.ravel(), [np.nan, 2, 4, 7])


@pytest.mark.parametrize("seed", range(20))
def test_means_within_are_those_of_the_single_steps(seed):
    generator = np.random.default_rng(seed)
    starts, widths = generator.integers([0, 1], [40, 9], (12, 2)).T
    edges = np.sort(generator.choice(50, 6, replace=False))
    values = generator.normal(size=(3, 12, 2))
    values[generator.random(values.shape) < 0.2 * (seed % 2)] = np.nan
    rows = np.repeat(np.arange(12), widths)
    steps = np.concatenate([np.arange(a, a + b) for a, b in zip(starts, widths, strict=True)])
    pairs = pd.cut(steps, edges, right=False)
    expected = [pd.DataFrame(own[rows]).groupby(pairs, observed=False).mean() for own in values]
    np.testing.assert_allclose(means_within(edges, starts, widths, values), expected)


def test_a_huge_start_does_not_swamp_the_later_means():
    values = np.array([1e30, 1e30, 3, 5])[None, :, None]
    means = means_within(np.array([0, 2, 4]), np.arange(4), np.ones(4), values)
    assert means.ravel().tolist() == [1e30, 4]


def test_text_among_a_figures_numbers_is_no_formula_in_a_spreadsheet(tmp_path):
    figure = Figure()
    axes = figure.subplots()
    axes.plot([0, 1, 2], [-1, -2, -3], label="=1+1")
    axes.set_xticks([0, 1, 2], ["@name", "-0.5", "-2+3"])
    save_figure(figure, tmp_path / "read.png")
    table = pd.read_csv(tmp_path / "read.png.csv")
    assert set(table["series"]) == {"'=1+1"}
    assert table["x_name"].tolist() == ["'@name", "-0.5", "'-2+3"]
    assert table["y"].tolist() == [-1, -2, -3]
    save_figure(figure, tmp_path / "given.png", pd.DataFrame({"+a": pd.Categorical([" =b"])}))
    assert (tmp_path / "given.png.csv").read_text() == "'+a\n' =b\n"
