"""The Spec of fit, and which of its options go together."""

from typing import Literal, Self

from lrcli import limits
from lrcli.errors import UsageError
from lrcli.spec import values as v
from lrcli.spec.base import Spec, flag
from lrcli.spec.extensions import format_for
from lrcli.spec.groups import (
    Modelling,
    Seeded,
)


class Testing(Spec):
    anova: bool = flag(False, "Inference", "", "Test each term, given the others.")
    hypothesis: v.Texts = flag(
        (), "Inference", "TEXT", "Test 'a = 0, b = 2*c' jointly. Repeatable.", repeats=True
    )

    details: bool = flag(False, "Output", "", "Show every term, VIF, cost and likelihood.")

    def check_format(self, name: str | None) -> None:
        if name == "csv" and (tests := self.given("anova", "hypothesis")):
            raise UsageError(
                f"CSV holds only the coefficients. For {tests[0]}, give --format json."
            )


class FitSpec(Testing, Seeded, Modelling):
    rivals = (*Modelling.rivals, ("test", "test_size"))

    weights: str | None = flag(None, "Model", "EXPR", "Precision weights, such as 1/x^2.")

    by: v.Names = flag(
        (), "Model", "A,B", "Fit each group of these columns on its own.", lists=True
    )
    loss: Literal["squared", "huber"] = flag(
        "squared", "Solver", "NAME", "squared, or huber to resist outliers."
    )
    quantile: v.Shares = flag(
        (), "Solver", "Q", "Fit a quantile, such as 0.5, or each of a list.", lists=True
    )
    solver: Literal["exact", "gd"] | None = flag(
        None, "Solver", "NAME", "exact, or gd for gradient descent. Default: exact."
    )
    alpha: v.Rates = flag(
        "auto", "Solver", "RATE|auto", "Learning rate or list. Implies gd.", lists=True
    )
    iterations: v.Whole | None = flag(
        None, "Solver", "N", "Steps of descent. Default: until it converges."
    )
    tolerance: v.Positive = flag(1e-10, "Solver", "GAP", "Relative gap that counts as converged.")
    init: v.Start = flag("zeros", "Solver", "START", "zeros, ones or a list of coefficients.")
    batch_size: v.Count | None = flag(None, "Solver", "N", "Rows in each mini-batch.")

    cv: v.FoldCount = flag(5, "Testing", "K|loo|0", "Folds of cross-validation.")
    test_size: v.ShareOrCount | None = flag(
        None, "Testing", "SHARE|N", "Hold out this share; or N rows, with --split."
    )
    test: v.Path | None = flag(None, "Testing", "FILE", "Test on this file.", is_path=True)
    split: Literal["random", "last", "first"] = flag(
        "random", "Testing", "HOW", "random, or last or first to keep rows in order."
    )

    se: Literal["classical", "hc0", "hc1", "hc3", "cluster", "hac"] | None = flag(
        None, "Inference", "NAME", "classical, hc0, hc1, hc3, cluster or hac. Default: classical."
    )
    cluster: v.Names = flag(
        (), "Inference", "A[,B]", "Clusters, one-way or two-way. Implies cluster.", lists=True
    )
    lags: v.Lags | None = flag(None, "Inference", "N", "Lags. Implies hac. Default: from the rows.")
    level: v.Share = flag(0.95, "Inference", "P", "Confidence level.")

    checks: bool = flag(False, "Inference", "", "Check the assumptions at any size, and show all.")
    report: v.Path | None = flag(
        None, "Output", "FILE", "Write a page with figures: .html; or .md or .tex.", is_path=True
    )
    output: v.Path | None = flag(
        None, "Output", "MODEL.json", "Save the model; - for stdout.", short="-o", is_path=True
    )
    plots: v.Path | None = flag(None, "Output", "DIR", "Draw the plots that suit.", is_path=True)
    scheduler: str | None = flag(None, "Scale", "ADDRESS", "Run on this Dask cluster.")

    def each_model(self) -> dict[str, Self]:
        """A Spec for each formula or target and each quantile, by label."""
        name, texts = ("formula", self.formula) if self.formula else ("target", self.target)
        models = {text: self.replaced(**{name: (text,)}) for text in texts}
        models = models if len(models) > 1 else {"": self}
        if len(set(self.quantile)) < 2:
            return models
        return {
            f"{label}, quantile {share:g}".removeprefix(", "): own.replaced(quantile=(share,))
            for label, own in models.items()
            for share in self.quantile
        }

    @property
    def resists(self) -> bool:
        return self.loss == "huber" or bool(self.quantile)

    @property
    def other_estimators(self) -> list[str]:
        own = {"--loss huber": self.loss == "huber", "--quantile": self.quantile}
        return super().other_estimators + [name for name, is_given in own.items() if is_given]

    @property
    def chooses_by_folds(self) -> bool:
        return self.criterion == "cv" or (self.chooses_model and not self.bayes)

    @property
    def report_format(self) -> str | None:
        return format_for(self.report or "", None, ("html", "markdown", "latex"))

    @property
    def draws(self) -> bool:
        return bool(self.plots) or self.report_format == "html"

    @property
    def descends(self) -> bool:
        return self.solver == "gd" or bool(self._descent_flags)

    @property
    def _descent_flags(self) -> list[str]:
        return self.given("alpha", "iterations", "tolerance", "init", "batch_size")

    @property
    def errors(self) -> str:
        """The kind of standard error."""
        implied = "cluster" if self.cluster else "classical" if self.lags is None else "hac"
        return self.se or implied

    @property
    def chooses_model(self) -> bool:
        lists = (self.degree or (), self.centers.counts if self.centers else ())
        return any(len(values) > 1 for values in lists) or any(
            values == "auto" or len(values) > 1 for values in (self.ridge, self.lasso)
        )

    @property
    def is_always_penalised(self) -> bool:
        return any(values == "auto" or 0.0 not in values for values in (self.ridge, self.lasso))

    @property
    def chooses_rate(self) -> bool:
        return self.alpha != "auto" and len(self.alpha) > 1

    def check_structure(self, has_effects: bool, has_instruments: bool) -> None:
        """Refuse what does not go with the later parts of a formula."""
        what = "Instruments" if has_instruments else "Absorbed effects"
        faults = {
            "cross-validation, since each fold would need a fit of its own; --test-size tests it": (
                (self.given("cv") and self.cv) or self.chooses_model
            ),
            "--se hc3, which needs leverages; --se hc1 or --cluster do not": self.se == "hc3",
            "--checks, which need leverages": self.checks,
            "gradient descent": self.descends,
            "".join(self.other_estimators): self.other_estimators,
            "--min-norm": self.min_norm,
            "--scale minmax": self.scale == "minmax",
            "a penalty": has_instruments and self.penalised,
            "--basis or --degree; write the terms in the formula": has_instruments
            and self.basis_kind,
            "--no-intercept, as they take its place": has_effects and self.no_intercept,
        }
        for fault, applies in faults.items():
            if applies and (has_effects or has_instruments):
                raise UsageError(f"{what} do not go with {fault}.")

    def _check_estimator(self, name: str) -> None:
        faults = {
            "gradient descent": self.descends,
            "--se or --cluster, which are for plain least squares": self.errors != "classical",
            "--cv loo; use folds, such as --cv 10": self.cv == "loo",
            "--checks, which are of least squares": self.checks and not self.select,
            "tests, since it has no p-values": (self.anova or self.hypothesis) and not self.resists,
            "a list of degrees or centres; give one": self.chooses_model and not self.bayes,
            "--loss": self.given("loss") and self.quantile,
        }
        for fault, applies in faults.items():
            if applies:
                raise UsageError(f"{name} does not go with {fault}.")

    def check(self) -> None:
        super().check()
        for name in self.other_estimators:
            self._check_estimator(name)
        format_for(self.output or "-", None, ("json",))
        self.check_format(self.format)
        if self.report and not self.report_format:
            raise UsageError("Name the file of --report .html, .md or .tex.")
        lasso = self.lasso != (0.0,)
        faults = {
            "--test-size is a share, less than 1, unless --split is last or first.": (
                (self.test_size or 0) > 1 and self.split == "random"
            ),
            "--cluster takes one column, or two.": len(set(self.cluster)) > 2,
            "The checks are of least squares. Leave out --checks, or the penalty.": (
                self.checks and self.is_always_penalised
            ),
            "CSV holds only the coefficients. For --checks, give --format json.": (
                self.checks and self.format == "csv" and not self.report
            ),
            f"The limit is {limits.FITS} formulas, targets or quantiles.": (
                max(len(self.formula) + len(self.target), 1) * max(len(self.quantile), 1)
                > limits.FITS
            ),
            "A penalised fit has no standard errors to test by. Leave out the penalty.": (
                (self.anova or self.hypothesis) and self.is_always_penalised
            ),
            "--by reads --test once for each group, so it needs a file.": (
                self.by and self.test == "-"
            ),
            "--solver exact takes no learning rate, steps or start. Leave one or the other out.": (
                self.solver == "exact" and self._descent_flags
            ),
            "--lasso has its own solver. Leave out --solver gd and the flags of descent.": (
                lasso and self.descends
            ),
            "--lasso has no leave-one-out formula. Use folds, such as --cv 10.": (
                lasso and self.cv == "loo"
            ),
            "--se cluster needs --cluster COL.": self.errors == "cluster" and not self.cluster,
            "--cluster goes with --se cluster.": self.cluster and self.errors != "cluster",
            "--lags goes with --se hac.": self.lags is not None and self.errors != "hac",
            "--cv loo would split clusters and runs of time. Use folds, such as --cv 10.": (
                self.cv == "loo" and self.errors in ("cluster", "hac")
            ),
            "Choosing among candidates needs cross-validation. Leave out --cv 0.": (
                self.chooses_by_folds and self.cv == 0
            ),
            "Compare learning rates for one model at a time: fix the degree and penalty.": (
                self.chooses_model and self.chooses_rate
            ),
            "A penalised fit has no standard errors. Leave out --se, or the penalty.": (
                self.se in ("hc0", "hc1", "hc3") and self.is_always_penalised
            ),
            "A penalised fit is unique, so --min-norm does nothing. Leave one out.": (
                self.min_norm and self.is_always_penalised
            ),
            "Held-out rows test this fit, so --cv has nothing to do. Leave one out.": (
                self.given("cv")
                and self.cv
                and (self.test or self.test_size)
                and not self.chooses_by_folds
            ),
            "--split orders the folds or --test-size, and this fit has neither. Leave it out.": (
                self.split != "random"
                and not self.test_size
                and (self.cv in (0, "loo") or (self.test and not self.chooses_by_folds))
            ),
            "--batch-size takes rows in order on one machine. Leave out --scheduler.": (
                self.batch_size and self.scheduler
            ),
        }
        for message, applies in faults.items():
            if applies:
                raise UsageError(message)
