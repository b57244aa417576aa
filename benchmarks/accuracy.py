"""Convergence, prediction and selection under the default settings."""

import arviz as az
import numpy as np
import pymc as pm
from sklearn.linear_model import MultiTaskLassoCV, RidgeCV
from sklearn.model_selection import KFold

import pymc_zoo as pmz
from benchmarks.measure import QUIET, SEED, label, load, timed

TARGET_ERRORS = {"yeast": 0.1822, "mice": 0.2692, "cookie": 1.13, "riboflavin": None}
TAUS = {"ours": None, 'tau="paper"': "paper"}


def sample(X, Y, chains=2, tau=None):
    model = pmz.models.mbsp(X, Y, tau=tau)
    return pm.sample(model=model, chains=chains, cores=1, random_seed=SEED, **QUIET)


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


def our_mean(fit, X_new):
    posterior = fit.posterior.mean(("chain", "draw"))
    return X_new @ posterior["B"].values + posterior["intercept"].values


def peer_mean(peer, X, Y, X_new):
    """A scikit-learn model's predictions, from a fit to standardised data."""
    X, X_new = ((each - X.mean(0)) / X.std(0) for each in (X, X_new))
    peer.fit(X, (Y - Y.mean(0)) / Y.std(0))
    return peer.predict(X_new).reshape(len(X_new), -1) * Y.std(0) + Y.mean(0)


def lasso():
    return MultiTaskLassoCV(alphas=30, random_state=0)


def predicted_means(X, Y, X_new):
    means = {name: our_mean(sample(X, Y, tau=tau), X_new) for name, tau in TAUS.items()}
    peers = RidgeCV(np.logspace(-3, 4, 30)), lasso()
    means["column means"] = Y.mean(0)
    return means | {type(peer).__name__: peer_mean(peer, X, Y, X_new) for peer in peers}


def prediction(data):
    for case, target in TARGET_ERRORS.items() if data else ():
        X, Y = load(case, data)
        errors = {}
        for train, test in KFold(5, shuffle=True, random_state=0).split(X):
            for method, mean in predicted_means(X[train], Y[train], X[test]).items():
                errors[method] = errors.get(method, 0) + ((Y[test] - mean) ** 2).sum() / Y.size
        errors |= {"target": 1.02 * target} if target else {}
        yield {"data": case} | {method: f"{error:.4g}" for method, error in errors.items()}


def recovery(data):
    for n, p, q, active in (100, 500, 3, 10), (50, 1500, 2, 5):
        for name, tau in TAUS.items():
            yield {"design": label((n, p, q, active)), "fit": name} | _recover(n, p, q, active, tau)


def _recover(n, p, q, active, tau):
    mistakes, noise, errors = [], [], []
    for seed in range(SEED, SEED + 10):
        truth = pmz.datasets.simulate(n + 1000, p, q, active, random_seed=seed)
        (X, X_new), (Y, Y_new) = np.split(truth.X, [n]), np.split(truth.Y, [n])
        fit = sample(X, Y, tau=tau)
        table = pmz.select(fit)
        mistakes.append(len(set(table.index[table["selected"]]) ^ {f"x{j}" for j in truth.active}))
        noise.extend(fit.posterior["Sigma"].values.mean((0, 1)).diagonal() / truth.Sigma.diagonal())
        means = our_mean(fit, X_new), peer_mean(lasso(), X, Y, X_new)
        errors.append([((Y_new - mean) ** 2).mean() for mean in means])
    ours, peer = np.mean(errors, axis=0)
    return {
        "wrongly selected or missed rows, a fit": np.mean(mistakes),
        "noise variances over the truth": f"{min(noise):.2f} to {max(noise):.2f}",
        "test error": ours,
        "MultiTaskLassoCV's": peer,
        "lower by": f"{1 - ours / peer:.0%}",
    }
