"""What the figures of gradient descent draw."""

import numpy as np
import pytest
from conftest import people, write
from figures import line
from numpy.testing import assert_allclose


def test_mini_batches_draw_their_own_path(cli, drawn):
    flags = ["-f", "y ~ b", "--batch-size", 4, "--alpha", 0.02, "-o", "m.json", "--iterations"]
    after_seven = cli.fit(write("p.csv", people(40)), *flags, 7).column("estimate")
    cli.fit("p.csv", *flags, 50)
    assert_allclose(line(drawn("plot", "m.json", "--kind", "contour")[0], "α")[:, 7], after_seven)


@pytest.fixture
def descent(cli):
    """A line fitted by descent, and the plain loop's steps at any rate."""
    data = people(20)
    cli.fit(
        write("p.csv", data),
        "-x",
        "w",
        "--alpha",
        0.1,
        "--iterations",
        40,
        "--init",
        "ones",
        "-o",
        "gd.json",
    )
    design, y = np.column_stack([np.ones(20), data.w]), data.y.to_numpy()

    def loop(alpha, start=1.0):
        thetas = [np.full(2, start)]
        for _ in range(40):
            thetas.append(thetas[-1] - alpha * design.T @ (design @ thetas[-1] - y) / 20)
        return np.array(thetas).T, ((thetas @ design.T - y) ** 2).mean(axis=1) / 2

    return loop


def test_cost_curves_diverging_ones_too(drawn, descent):
    assert_allclose(
        line(drawn("plot", "gd.json", "--kind", "cost")[0], "α = 0.1"), [range(41), descent(0.1)[1]]
    )
    (axes,) = drawn("plot", "gd.json", "--kind", "cost", "--alpha", "0.01,5")
    assert_allclose(line(axes, "α = 0.01")[1], descent(0.01)[1])
    assert_allclose(line(axes, "α = 5 (diverges)")[1][:3], descent(5)[1][:3])
    assert axes.get_ylim()[1] < 100 * descent(5)[1][0]


def test_contours_and_path(drawn, descent):
    (axes,) = drawn("plot", "gd.json", "--kind", "contour", "--terms", "w,intercept")
    assert_allclose(line(axes, "α"), descent(0.1)[0][::-1])
    data = people(20)
    slope, intercept = axes.collections[0].get_paths()[8].vertices.T
    costs = (
        (intercept[:, None] + slope[:, None] * data.w.to_numpy() - data.y.to_numpy()) ** 2
    ).mean(axis=1)
    assert_allclose(costs, costs[0], rtol=1e-3)


def test_the_bowl(drawn, descent):
    (axes,) = drawn("plot", "gd.json", "--kind", "bowl", "--terms", "w", "--steps", 6)
    thetas, costs = descent(0.1)
    assert_allclose(line(axes, "steps"), [thetas[1, :7], costs[:7]])
    slopes, bowl = line(axes, "cost")
    assert slopes[bowl.argmin()] == pytest.approx(
        np.polyfit(people(20).w, people(20).y, 1)[0], abs=np.ptp(slopes) / 199
    )


def test_steps(drawn, descent):
    (axes,) = drawn(
        "plot", "gd.json", "--kind", "steps", "--steps", 3, "--init", "zeros", "--data", "p.csv"
    )
    for step in (1, 2, 3):
        (x, y), (intercept, slope) = line(axes, f"step {step}"), descent(0.1, 0.0)[0][:, step]
        assert_allclose(y, intercept + slope * x)


def test_no_step_lies_under_the_bowl(cli, drawn):
    cli.fit(write("p.csv", people(80)), "-f", "y ~ b + w", "--alpha", 0.05, "-o", "m.json")
    (axes,) = drawn("plot", "m.json", "--kind", "bowl", "--terms", "b")
    thetas, costs = line(axes, "steps")
    assert (costs >= np.interp(thetas, *line(axes, "cost"))).all()


def test_the_cost_on_other_rows_ends_at_their_error(cli, drawn):
    write("train.csv", people(20)), write("test.csv", people(60, seed=1))
    flags = ["-f", "y ~ a + b", "--scale", "standard", "--iterations", 7, "--test", "test.csv"]
    report = cli.fit("train.csv", *flags, "-o", "m.json")
    (axes,) = drawn("plot", "m.json", "--kind", "cost", "--data", "test.csv")
    dashed = next(own for own in axes.lines if own.get_label().endswith("test.csv"))
    assert dashed.get_ydata()[-1] == pytest.approx(report["test"]["rmse"] ** 2 / 2)
