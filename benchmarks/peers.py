"""The scripts that a user might write instead: `python peers.py NAME ARGUMENT...`.

Each imports only what it needs, and prints its answer as JSON for the benchmark to check.
"""

import json
import sys
import time


def _read(library, path):
    source = sys.stdin.buffer if path == "-" else path
    module = __import__(library)
    return module.read_parquet(source) if path.endswith(".parquet") else module.read_csv(source)


def _pandas_xy(path):
    import pandas as pd

    table = _read("pandas", path)
    target = table.pop("y")
    return pd.get_dummies(table, drop_first=True, dtype=float), target


def _polars_xy(path):
    import polars as pl

    table = _read("polars", path)
    text = [name for name, kind in table.schema.items() if kind == pl.String]
    features = table.drop("y").to_dummies(text, drop_first=True) if text else table.drop("y")
    return features.cast(pl.Float64).to_numpy(), table["y"].to_numpy()


def _linear(features, target):
    from sklearn.linear_model import LinearRegression

    return LinearRegression().fit(features, target)


def pandas_sklearn(path):
    return _linear(*_pandas_xy(path)).coef_[:2].tolist()


def polars_sklearn(path):
    return _linear(*_polars_xy(path)).coef_[:2].tolist()


def _statsmodels(path, **options):
    import statsmodels.api as sm

    features, target = _pandas_xy(path)
    return sm.OLS(target, sm.add_constant(features)).fit(**options)


def pandas_statsmodels(path):
    return _statsmodels(path).params.iloc[1:3].tolist()


def statsmodels_hc3(path):
    return _statsmodels(path, cov_type="HC3").bse.iloc[1:3].tolist()


def statsmodels_summary(path):
    import pandas as pd
    import statsmodels.formula.api as smf

    table = pd.read_csv(path)
    fit = smf.ols("price ~ " + " + ".join(table.columns[1:]), table).fit()
    print(fit.summary(), file=sys.stderr)
    return fit.params[["lotsize", "bedrooms"]].tolist()


def sparse_sklearn(path):
    import numpy as np
    import polars as pl
    from scipy import sparse
    from sklearn.linear_model import LinearRegression

    table = pl.read_csv(path, schema_overrides={"c1": pl.Categorical})
    codes = table["c1"].to_physical().to_numpy()
    rows = len(table)
    dummies = sparse.csr_array((np.ones(rows), codes.astype(np.int32), np.arange(rows + 1)))
    features = sparse.hstack(
        [sparse.csr_array(table.drop("y", "c1").to_numpy()), dummies[:, 1:]], "csr"
    )
    return LinearRegression().fit(features, table["y"].to_numpy()).coef_[:2].tolist()


def sklearn_degrees(path):
    from sklearn.linear_model import LinearRegression
    from sklearn.model_selection import KFold, cross_val_score
    from sklearn.preprocessing import PolynomialFeatures

    x, y = _polars_xy(path)
    powers = PolynomialFeatures(10, include_bias=False).fit_transform(x)
    folds = KFold(5, shuffle=True, random_state=0)
    scoring = "neg_mean_squared_error"
    models = (powers[:, :degree] for degree in range(1, 11))
    return [
        -cross_val_score(LinearRegression(), m, y, cv=folds, scoring=scoring).mean() for m in models
    ]


def _penalised(path, model_for):
    features, target = _polars_xy(path)
    spread = features.std(axis=0)
    return (model_for(len(target)).fit(features / spread, target).coef_ / spread)[:2].tolist()


def sklearn_ridge(path):
    import numpy as np
    from sklearn.linear_model import RidgeCV

    return _penalised(path, lambda rows: RidgeCV(rows * np.geomspace(1e2, 1e-6, 33)))


def sklearn_lasso(path):
    from sklearn.linear_model import LassoCV

    return _penalised(path, lambda rows: LassoCV(eps=1e-4, alphas=41, cv=5))


def numpy_descent(path, alpha, steps):
    import numpy as np

    features, target = _polars_xy(path)
    spread = features.std(axis=0)
    design = np.column_stack([np.ones(len(target)), (features - features.mean(axis=0)) / spread])
    theta = np.zeros(design.shape[1])
    for _ in range(int(steps)):
        theta -= float(alpha) / len(target) * (design.T @ (design @ theta - target))
    return (theta[1:3] / spread[:2]).tolist()


def train_for_prediction(path, model_path):
    import pickle

    import numpy as np

    features, target = _polars_xy(path)
    model = _linear(features, target)
    design = np.column_stack([np.ones(len(target)), features])
    variance = ((model.predict(features) - target) ** 2).sum() / (len(target) - design.shape[1])
    with open(model_path, "wb") as file:
        pickle.dump(
            (model, np.linalg.inv(design.T @ design), variance, len(target) - design.shape[1]), file
        )


def polars_predict(path, model_path, output, everything=""):
    import pickle

    import numpy as np
    import polars as pl

    with open(model_path, "rb") as file:
        model, inverse, variance, df = pickle.load(file)
    table = pl.read_csv(path)
    features = table.drop("y").to_numpy()
    columns = {"prediction": (predictions := model.predict(features))}
    if everything:
        from scipy.special import stdtrit

        design = np.column_stack([np.ones(len(table)), features])
        spread = np.sqrt(variance * (1 + np.einsum("ij,ij->i", design @ inverse, design)))
        margins = stdtrit(df, 0.975) * spread
        columns |= {"lower": predictions - margins, "upper": predictions + margins}
    (table.with_columns(**columns) if everything else pl.DataFrame(columns)).write_csv(output)


def numpy_simulate(rows, output):
    import numpy as np
    import pandas as pd

    random = np.random.RandomState(0)
    x = random.rand(int(rows))
    pd.DataFrame({"x": x, "y": 4 + 6 * x + random.randn(int(rows))}).to_csv(output, index=False)


def sklearn_biasvar(datasets):
    import numpy as np
    from sklearn.linear_model import LinearRegression
    from sklearn.preprocessing import PolynomialFeatures

    random = np.random.RandomState(0)
    powers = PolynomialFeatures(10, include_bias=False)
    grid = powers.fit_transform((np.arange(1000)[:, None] + 0.5) / 1000)
    sums, squares = np.zeros((2, 10, 1000))
    for _ in range(int(datasets)):
        x = random.rand(25, 1)
        y = np.sin(2 * np.pi * x[:, 0]) + 0.3 * random.randn(25)
        features = powers.transform(x)
        for degree in range(1, 11):
            curve = LinearRegression().fit(features[:, :degree], y).predict(grid[:, :degree])
            sums[degree - 1] += curve
            squares[degree - 1] += curve**2
    return (squares / int(datasets) - (sums / int(datasets)) ** 2).mean(axis=1)[:4].tolist()


def in_python(path, library):
    """The fit alone, imports and a DataFrame being in memory already."""
    import pandas as pd

    table = pd.read_parquet(path)
    if library == "lrcli":
        import scipy.special  # noqa: F401  (scikit-learn's imports are not timed either)

        from lrcli import fit

        started = time.perf_counter()
        answer = fit(table, "y ~ .").coefficients["estimate"].iloc[1:3].tolist()
    else:
        import sklearn.linear_model  # noqa: F401

        started = time.perf_counter()
        answer = _linear(table.drop(columns="y"), table["y"]).coef_[:2].tolist()
    return {"answer": answer, "seconds": time.perf_counter() - started}


def polars_ds_groups(path, output):
    import polars as pl
    import polars_ds

    report = polars_ds.lin_reg_report("x1", "x2", "x3", "x4", target="y", add_bias=True)
    fits = pl.read_csv(path).group_by("g").agg(report.alias("fit")).sort("g")
    fits = fits.explode("fit").unnest("fit")
    fits.write_csv(output)
    return fits["beta"][-2:-1].to_list()


def statsmodels_median(path):
    import statsmodels.api as sm

    features, target = _pandas_xy(path)
    return sm.QuantReg(target, sm.add_constant(features)).fit(0.5).params.tolist()[1:3]


def statsmodels_huber(path):
    import statsmodels.api as sm

    features, target = _pandas_xy(path)
    return sm.RLM(target, sm.add_constant(features)).fit().params.tolist()[1:3]


def pyfixest_panel(path, formula, cluster):
    import pandas as pd
    import pyfixest

    table = pd.read_csv(path, engine="pyarrow")
    fit = pyfixest.feols(formula, table, vcov={"CRV1": cluster}, copy_data=False, lean=True)
    return fit.coef().tolist()[:2]


def bare_loop(path):
    """lrcli's imports, parser and five folds, with no rules for input and no report."""
    import numpy as np
    from threadpoolctl import threadpool_limits

    import lrcli.cli.app
    import lrcli.report.deliver  # noqa: F401

    def fold_sums(table):
        batch = table.combine_chunks().to_batches()[0]
        columns = np.asarray(batch.to_tensor(row_major=False)).T
        runs = np.array_split(columns, 5, axis=1)
        folds = (np.vstack([run, np.ones(run.shape[1])]) for run in runs)
        return np.array([np.dot(fold, fold.T) for fold in folds])

    with threadpool_limits(1):
        sums = bare_parse(path, fold_sums)
    grams = [sums.sum(axis=0) - held_out for held_out in (0, *sums)]
    whole, *_ = (np.linalg.solve(gram[1:, 1:], gram[1:, 0]) for gram in grams)
    return whole[:2].tolist()


def bare_parse(path, summed=len):
    """No fit: PyArrow parses each block on a pool of threads, and only `summed` of it is kept."""
    import os
    from concurrent.futures import ThreadPoolExecutor

    import pyarrow as pa
    import pyarrow.csv as csv

    if path.endswith(".parquet"):
        import pyarrow.parquet

        return sum(map(len, pyarrow.parquet.ParquetFile(path).iter_batches()))
    from isal import igzip

    with (
        sys.stdin.buffer
        if path == "-"
        else (igzip.open if path.endswith(".gz") else open)(path, "rb") as file
    ):
        names = file.readline().decode().strip().split(",")
        text = pa.dictionary(pa.int32(), pa.string())
        types = csv.ConvertOptions(
            column_types={n: text if n[0] == "c" else pa.float64() for n in names}
        )
        options = csv.ReadOptions(column_names=names, use_threads=False, block_size=8 << 20)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            tasks = []
            while block := file.read(2 << 20) + file.readline():
                tasks.append(
                    pool.submit(
                        lambda b: summed(csv.read_csv(pa.py_buffer(b), options, None, types)), block
                    )
                )
                tasks[max(len(tasks) - 2 * os.cpu_count(), 0)].result()
            return sum(task.result() for task in tasks)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
