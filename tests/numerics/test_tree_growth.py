import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from brainmine.methods.integration.trees import Trees
from brainmine.numerics.tree_growth import grow_trees


def averaged(grown, values):
    trees = Trees.of(["a"], grown, [tree.means for tree in grown], np.zeros(1), "identity")
    return trees.reach(values).mean(axis=1)


@pytest.mark.parametrize("leaf", [1, 3, 20])
@pytest.mark.parametrize("count", [5, 64, 300])
def test_with_every_column_tried_a_tree_is_scikit_learns(count, leaf):
    rng = np.random.default_rng(count)
    values = rng.standard_normal((count, 5)).astype(np.float32)
    values[:, 1], values[:, 2] = values[:, 1].round(), 7
    truth, bag = rng.standard_normal((count, 3)) + values[:, :3], rng.integers(4, size=count)
    (tree,) = grow_trees(values, truth, bag[None], 5, leaf, rng)
    peer = DecisionTreeRegressor(min_samples_leaf=leaf).fit(values, truth, bag)
    seen = values[bag > 0]  # columns that cut these alike may differ on other rows
    np.testing.assert_allclose(averaged([tree], seen), peer.predict(seen))
    assert len(tree.feature) == peer.tree_.node_count
    assert tree.falls.sum() == pytest.approx(
        3 * peer.tree_.compute_feature_importances(False).sum()
    )


def test_with_some_columns_tried_a_forest_is_scikit_learns_on_average():
    rng = np.random.default_rng(0)
    values, new = rng.standard_normal((2, 150, 9)).astype(np.float32)
    truth = 2 * values[:, 8] + values[:, 0] * values[:, 1]
    bags = rng.multinomial(150, np.full(150, 1 / 150), 400)
    grown = list(grow_trees(values, truth[:, None], bags, 3, 3, rng))
    peer = RandomForestRegressor(400, max_features=3, min_samples_leaf=3, random_state=0)
    assert (averaged(grown, new)[:, 0] - peer.fit(values, truth).predict(new)).std() < 0.1
    assert np.mean([tree.feature[0] == 8 for tree in grown]) == pytest.approx(1 / 3, abs=0.07)


def test_constant_columns_do_not_stop_a_tree_and_pure_nodes_do():
    values, rng = np.zeros((40, 50), np.float32), np.random.default_rng(0)
    values[:, 17] = np.arange(40)
    for tree in grow_trees(values, values[:, [17]] >= 10, np.ones((5, 40)), 1, 1, rng):
        assert tree.feature.tolist() == [17, -1, -1]
        assert tree.threshold[0] == 9.5
