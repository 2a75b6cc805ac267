# The median by quantreg's pfn, or Huber's fit by MASS's rlm: Rscript resistant.R FILE PACKAGE
suppressMessages(library(data.table))
setDTthreads(0)
given <- commandArgs(TRUE)
table <- fread(given[1])
x <- cbind(1, as.matrix(table[, -1]))
fit <- if (given[2] == "quantreg") quantreg::rq.fit(x, table$y, method = "pfn") else MASS::rlm(x, table$y)
cat(sprintf("[%.17g, %.17g]\n", fit$coefficients[2], fit$coefficients[3]))
