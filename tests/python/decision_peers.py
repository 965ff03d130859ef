"""The peers' policies for a log of choices, and cross-fitted AIPW with LightGBM."""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from decision_worlds import Array
from lightgbm import LGBMClassifier, LGBMRegressor

FOLDS = 5
# Fitted probabilities are cut off here, as is usual.
LEAST_CHANCE = 0.01

Policy = Callable[[pd.DataFrame], Array]


def models(inputs: pd.DataFrame, actions: Array, rewards: Array, choices: int, threads: int) -> Policy:
    """One model for each choice. Gives their predictions side by side."""
    fitted = [
        LGBMRegressor(verbose=-1, n_jobs=threads).fit(inputs[actions == choice], rewards[actions == choice])
        for choice in range(choices)
    ]
    return lambda rows: np.column_stack([model.predict(rows) for model in fitted])


def aipw(
    inputs: pd.DataFrame, actions: Array, rewards: Array, logged: Array | None, threads: int
) -> tuple[Array, Array]:
    """Each row's doubly robust score for each choice, and the choice that the other folds' models make there."""
    rows, choices = len(actions), actions.max() + 1
    folds, scores = np.random.default_rng(0).permutation(rows) % FOLDS, np.zeros((rows, choices))
    best = np.zeros(rows, int)
    for fold in range(FOLDS):
        rest, own = folds != fold, np.flatnonzero(folds == fold)
        scores[own] = models(inputs[rest], actions[rest], rewards[rest], choices, threads)(inputs.iloc[own])
        best[own] = scores[own].argmax(axis=1)
        if logged is None:
            logger = LGBMClassifier(verbose=-1, n_jobs=threads).fit(inputs[rest], actions[rest])
            chances = np.asarray(logger.predict_proba(inputs.iloc[own]))[np.arange(len(own)), actions[own]]
        chances = np.maximum(chances, LEAST_CHANCE) if logged is None else logged[own]
        scores[own, actions[own]] += (rewards[own] - scores[own, actions[own]]) / chances
    return scores, best


def forest(inputs: pd.DataFrame, actions: Array, rewards: Array) -> Policy:
    """EconML's DR policy forest. It takes neither labels nor blanks, so those become flags."""
    from econml.policy import DRPolicyForest

    def numbers(rows: pd.DataFrame) -> Array:
        blanks = rows[inputs.columns[inputs.isna().any()]].isna()
        return np.column_stack([pd.get_dummies(rows).fillna(0), blanks]).astype(float)

    nuisance = {"verbose": -1, "n_jobs": 1, "n_estimators": 60, "num_leaves": 8}
    peer = DRPolicyForest(
        model_regression=LGBMRegressor(**nuisance),
        model_propensity=LGBMClassifier(**nuisance),
        min_propensity=min(LEAST_CHANCE, 0.2 / (actions.max() + 1)),
        random_state=0,
        n_jobs=1,
    )
    with warnings.catch_warnings(action="ignore"):
        peer.fit(rewards, actions, X=numbers(inputs))
    return lambda rows: np.asarray(peer.predict(numbers(rows)))
