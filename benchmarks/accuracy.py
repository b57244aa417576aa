"""Convergence, prediction and selection under the default settings."""

import arviz as az
import numpy as np
import pymc as pm
from sklearn.linear_model import MultiTaskLassoCV, RidgeCV
from sklearn.model_selection import KFold

import pymc_zoo as pmz
from benchmarks.measure import QUIET, SEED, load, timed

TARGET_ERRORS = {"yeast": 0.1822, "mice": 0.2692, "cookie": 1.13}


def sample(X, Y, chains=2):
    return pm.sample(model=pmz.models.mbsp(X, Y), chains=chains, cores=1, random_seed=SEED, **QUIET)


def convergence(data):
    for case in ("yeast", "cookie", "riboflavin", "mice") if data else ():
        fit, seconds = timed(lambda case=case: sample(*load(case, data), chains=4))
        rhats = np.concatenate([x.values.ravel() for x in az.rhat(fit).values()])
        yield {
            "data": case,
            "values": len(rhats),
            "largest R-hat": f"{rhats.max():.4f}",
            "sweeps a draw": fit.sample_stats["sweeps"].values.mean(),
            "CPU seconds": seconds,
        }


def predicted_means(X, Y, X_new):
    """Each method's predictions; the scikit-learn ones are fitted to standardised data."""
    posterior = sample(X, Y).posterior.mean(("chain", "draw"))
    ours = X_new @ posterior["B"].values + posterior["intercept"].values
    means = {"ours": ours, "column means": Y.mean(0)}
    X, X_new = ((each - X.mean(0)) / X.std(0) for each in (X, X_new))
    for peer in (RidgeCV(np.logspace(-3, 4, 30)), MultiTaskLassoCV(alphas=30, random_state=0)):
        peer.fit(X, (Y - Y.mean(0)) / Y.std(0))
        means[type(peer).__name__] = peer.predict(X_new) * Y.std(0) + Y.mean(0)
    return means


def prediction(data):
    for case, target in TARGET_ERRORS.items() if data else ():
        X, Y = load(case, data)
        errors = {}
        for train, test in KFold(5, shuffle=True, random_state=0).split(X):
            for method, mean in predicted_means(X[train], Y[train], X[test]).items():
                errors[method] = errors.get(method, 0) + ((Y[test] - mean) ** 2).sum() / Y.size
        errors["target"] = 1.02 * target
        yield {"data": case} | {method: f"{error:.4g}" for method, error in errors.items()}


def recovery(data):
    mistakes, noise, errors = [], [], []
    for seed in range(SEED, SEED + 10):
        truth = pmz.datasets.simulate(1100, 500, 3, 10, random_seed=seed)
        (X, X_new), (Y, Y_new) = np.split(truth.X, [100]), np.split(truth.Y, [100])
        fit = sample(X, Y)
        table = pmz.select(fit)
        mistakes.append(len(set(table.index[table["selected"]]) ^ {f"x{j}" for j in truth.active}))
        noise.extend(fit.posterior["Sigma"].values.mean((0, 1)).diagonal() / truth.Sigma.diagonal())
        means = predicted_means(X, Y, X_new)
        errors.append([((Y_new - means[x]) ** 2).mean() for x in ("ours", "MultiTaskLassoCV")])
    ours, lasso = np.mean(errors, axis=0)
    yield {
        "wrongly selected or missed rows, a fit": np.mean(mistakes),
        "noise variances over the truth": f"{min(noise):.2f} to {max(noise):.2f}",
        "test error": ours,
        "MultiTaskLassoCV's": lasso,
        "lower by": f"{1 - ours / lasso:.0%}",
    }
