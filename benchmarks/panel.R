# Absorbed effects with fixest: Rscript panel.R FILE FORMULA CLUSTER
suppressMessages({
  library(data.table)
  library(fixest)
})
setDTthreads(0)
setFixest_nthreads(0)
given <- commandArgs(TRUE)
fit <- feols(as.formula(given[2]), fread(given[1]), cluster = given[3], notes = FALSE)
cat(sprintf("[%.17g, %.17g]\n", coef(fit)[1], coef(fit)[2]))
