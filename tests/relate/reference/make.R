# Writes survey.csv, which is generated, and what R makes of it to expected.json.
# Run in this folder: Rscript make.R. It needs psych, GPArotation, naniar, survey and jsonlite.
set.seed(1)
rows <- 240
traits <- matrix(rnorm(rows * 3), rows) %*% chol(matrix(c(1, .3, .1, .3, 1, -.2, .1, -.2, 1), 3))
whole <- sapply(0:11, function(n) {
  pmin(pmax(round(3 + (0.6 + n %% 4 / 8) * traits[, n %/% 4 + 1] + rnorm(rows, sd = 0.8)), 1), 5)
})
colnames(whole) <- paste0("q", 1:12)
gappy <- replace(whole, runif(length(whole)) < 0.04, NA)
table <- data.frame(
  whole, gappy = gappy, side = ifelse(traits[, 1] + rnorm(rows, sd = 2) > 0, "left", "right"),
  weight = round(exp(0.4 * traits[, 1] + rnorm(rows, sd = 0.3)), 3)
)
write.csv(table, "survey.csv", row.names = FALSE, na = "", quote = FALSE)

spearman <- cor(whole, method = "spearman")
shares <- function(rotation) {
  unname(psych::fa(spearman, 3, fm = "minres", rotate = rotation)$Vaccounted["Proportion Var", ])
}
tree <- function(linkage) hclust(dist(t(scale(whole))), linkage)$height
design <- survey::svydesign(~1, weights = ~weight, data = table)
jsonlite::write_json(list(
  spearman = spearman,
  kmo = psych::KMO(spearman)$MSA,
  variance_shares = sapply(c("oblimin", "varimax", "none"), shares, simplify = FALSE),
  heights = list(complete = tree("complete"), average = tree("average"), ward = tree("ward.D2")),
  classical = cmdscale(1 - spearman, 2),
  little = as.list(naniar::mcar_test(data.frame(gappy))),
  kruskal_p = kruskal.test(q1 ~ side, table)$p.value,
  weighted = list(
    pearson = cov.wt(whole, table$weight, cor = TRUE)$cor,
    mean = unname(coef(survey::svymean(~q1, design))),
    shares = unname(coef(survey::svymean(~factor(q1), design))),
    means_by_side = survey::svyby(~q1, ~side, design, survey::svymean)$q1
  )
), "expected.json", auto_unbox = TRUE, digits = 8)
