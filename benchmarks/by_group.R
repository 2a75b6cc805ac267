# lrcli's table of fits by group, with data.table and .lm.fit: Rscript by_group.R IN OUT
suppressMessages(library(data.table))
setDTthreads(0)
paths <- commandArgs(TRUE)
terms <- c("(intercept)", "x1", "x2", "x3", "x4")
fits <- fread(paths[1])[, {
  fit <- .lm.fit(cbind(1, x1, x2, x3, x4), y)
  list(
    term = terms, estimate = fit$coefficients, unit = diag(chol2inv(fit$qr)),
    squares = c(NA, var(x1), var(x2), var(x3), var(x4)) * (.N - 1),
    rows = .N, rss = sum(fit$residuals^2), total = var(y) * (.N - 1)
  )
}, keyby = g]
fits[, residual_sd := sqrt(rss / (rows - 5))][, std_error := sqrt(unit) * residual_sd]
fits[, margin := qt(0.975, rows[1] - 5) * std_error, by = rows]
fwrite(fits[, .(
  g, term, estimate, scaled_estimate = NA, std_error, t = estimate / std_error,
  p_value = 2 * pt(-abs(estimate / std_error), rows - 5), lower = estimate - margin,
  upper = estimate + margin, vif = unit * squares, rows, r_squared = 1 - rss / total, residual_sd
)], paths[2])
