"""Fit on rows that are made on a Dask cluster's workers and never leave them."""

import dask.array as da
from distributed import Client

from multilogit import SoftmaxRegression


def main() -> None:
    # For a real cluster, pass its address instead, and read X with dask.dataframe or from_zarr.
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None):
        random = da.random.default_rng(0)
        X = random.normal(size=(200_000, 20), chunks=(50_000, 20))
        y = (2 * X[:, :4] + random.gumbel(size=(200_000, 4), chunks=(50_000, 4))).argmax(axis=1)

        model = SoftmaxRegression().fit(X, y)
        print(f"{model.n_iter_[0]} iterations, {model.suboptimality_:.0e} from the optimum")
        print(f"Accuracy: {model.score(X, y):.3f}")
        print("First row's probabilities:", model.predict_proba(X)[0].compute().round(3))


# The workers import this file, so the guard is required.
if __name__ == "__main__":
    main()
