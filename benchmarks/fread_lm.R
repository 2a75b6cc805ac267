# R's fastest ordinary route from a CSV to coefficients.
table <- data.table::fread(commandArgs(trailingOnly = TRUE)[1], stringsAsFactors = TRUE,
                           nThread = parallel::detectCores(), showProgress = FALSE)
slopes <- coef(lm(y ~ ., table))[2:3]
cat(sprintf("[%.17g, %.17g]\n", slopes[1], slopes[2]))
