"""Fit a regression with more predictors than rows, and report what matters."""

import arviz as az
import pymc as pm

import pymc_zoo as pmz

if __name__ == "__main__":
    data = pmz.datasets.simulate(n=60, p=200, q=3, active=5, random_seed=1)
    with pmz.models.mbsp(data.X, data.Y):
        print(pmz.explain())
        idata = pm.sample(chains=4, random_seed=1)

    table = pmz.select(idata)
    selected = list(table.index[table["selected"]])
    print("Selected:    ", sorted(selected))
    print("Truly active:", sorted(f"x{j}" for j in data.active))
    print(az.summary(idata, var_names="B", coords={"predictor": selected}).to_string())

    pmz.plots.forest(idata).figure.savefig("demo.png", dpi=120, bbox_inches="tight")
    print("Saved demo.png")
