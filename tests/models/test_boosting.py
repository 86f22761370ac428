import numpy as np
import pytest

from mlflow_bym2.models.boosting import boost, held_out_least_squares, held_out_path


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    z = rng.standard_normal((60, 4)) @ rng.standard_normal((4, 4))
    return np.c_[z, z @ [1, 0, -0.5, 0] + rng.standard_normal(60)]


def on_rows(rows, steps):
    """Boosting as it is defined, on the residuals."""
    z, residual, b, credit = rows[:, :-1], rows[:, -1].copy(), np.zeros(4), np.zeros(4)
    for _ in range(steps):
        slopes = residual @ z / (z * z).sum(axis=0)
        j = np.argmin(((residual[:, None] - slopes * z) ** 2).sum(axis=0))
        before = residual @ residual
        b[j] += 0.1 * slopes[j]
        residual -= 0.1 * slopes[j] * z[:, j]
        credit[j] += before - residual @ residual
    return b, credit


def test_boosting_on_the_gram_matrix_equals_boosting_on_the_rows(rows):
    path, credit = boost(rows.T @ rows, 40, np.ones(4, bool))
    np.testing.assert_allclose([path[-1], credit], on_rows(rows, 40))


def test_a_column_that_is_not_allowed_is_never_chosen(rows):
    path, _ = boost(rows.T @ rows, 3000, np.array([False, True, True, False]))
    assert path[-1] == pytest.approx([0, *np.linalg.lstsq(rows[:, 1:3], rows[:, -1])[0], 0])


def test_each_fold_is_predicted_without_its_own_rows(rows):
    folds = np.split(rows, 3)
    rests = [np.vstack(folds[:k] + folds[k + 1 :]) for k in range(3)]
    grams = np.array([fold.T @ fold for fold in folds])

    def errors(fit):
        return [((fold[:, -1] - fold[:, :-1] @ fit(rest)) ** 2).sum() for fold, rest in zip(folds, rests, strict=True)]

    every = np.ones(4, bool)
    assert held_out_path(grams, 9, every)[9] == pytest.approx(sum(errors(lambda rest: on_rows(rest, 9)[0])))
    assert held_out_least_squares(grams, every) == pytest.approx(
        errors(lambda r: np.linalg.lstsq(r[:, :4], r[:, 4])[0])
    )
