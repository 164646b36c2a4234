# Writes what smacof and MissMech make of the generated survey.csv to maps_and_gaps.json.
# Run in this folder: Rscript maps_and_gaps.R. It needs smacof (2.1-7 was used), MissMech (1.0.4) and jsonlite.
whole <- as.matrix(read.csv("survey.csv")[paste0("q", 1:12)])

maps <- function(dissimilarities, type) {
  fits <- lapply(1:3, function(dimensions) smacof::mds(dissimilarities, dimensions, type))
  list(stress = sapply(fits, `[[`, "stress"), shares = unname(fits[[2]]$spp), points = unname(fits[[2]]$conf))
}
dissimilarities <- as.dist(1 - cor(whole, method = "spearman"))

# Two sets of 40 rows lack a column each, and the whole table stands for their imputation. With groups of 30 rows
# or more, MissMech simulates nothing.
gaps <- function(rows) {
  gappy <- replace(whole, cbind(rows, rep(1:2, each = 40)), NA)
  found <- MissMech::TestMCARNormality(gappy, imputed.data = whole)
  list(rows = rows - 1, hawkins_p = found$pvalcomb, statistic = found$adstar, p = found$pnormality)
}

jsonlite::write_json(list(
  ordinal = maps(dissimilarities, "ordinal"),
  metric = maps(dissimilarities, "ratio"),
  tied = maps(round(dissimilarities, 1), "ordinal"),
  gaps = list(random = gaps(1:80), spread = gaps(order(-abs(whole[, 5] - whole[, 6]))[1:80]))
), "maps_and_gaps.json", auto_unbox = TRUE, digits = 10)
