# Writes the generated tables in this folder, and R's results on them. Run it here, with cluster, FactoMineR,
# jsonlite and NbClust installed: Rscript generate.R
library(cluster)
set.seed(1)
pdf(NULL)

rows <- 40
numbers <- round(matrix(rnorm(rows * 5), rows) %*% matrix(runif(25, -1, 1), 5) + 2 * (1:rows %% 3), 3)
colnames(numbers) <- paste0("x", 1:5)
write.csv(numbers, "numbers.csv", row.names = FALSE, quote = FALSE)
points <- scale(numbers)
distances <- dist(points)

best_kmeans <- function(k) {
  fit <- kmeans(points, k, nstart = 5000, iter.max = 100)
  widths <- silhouette(fit$cluster, distances)[, "sil_width"]
  squared <- mean(silhouette(fit$cluster, distances^2)[, "sil_width"])
  list(best_of_5000 = list(
    tot.withinss = fit$tot.withinss, cluster = fit$cluster, silhouette = widths, squared_silhouette = squared
  ))
}
linkages <- sapply(c("ward.D2", "complete", "average", "single"), simplify = FALSE,
                   function(method) list(height = hclust(distances, method)$height))
linkages$centroid_on_squared_sqrt_height <- list(height = sqrt(hclust(distances^2, "centroid")$height))
gap <- clusGap(points, kmeans, 10, B = 500, d.power = 2, nstart = 50, iter.max = 100, verbose = FALSE)$Tab
invisible(capture.output(vote <- NbClust::NbClust(points, min.nc = 2, max.nc = 7, method = "complete")))

# On few rows a split divides a cluster of two, where NbClust may stop. So it gets one index at a time.
few <- scale(points[1:10, 1:3], scale = FALSE)
one_index <- function(index) tryCatch(
  list(values = unname(NbClust::NbClust(few, min.nc = 2, max.nc = 7, method = "ward.D2", index = index)$All.index)),
  error = function(error) list(error = conditionMessage(error))
)
invisible(capture.output(each <- sapply(tolower(colnames(vote$All.index)), one_index, simplify = FALSE)))

drawn <- function(values, along) values[cut(rank(along + rnorm(rows)), length(values), labels = FALSE)]
mixed <- data.frame(
  numbers[, 1:2],
  owner = drawn(c("no", "yes"), points[, 1]),
  home = drawn(c("flat", "house", "farm"), points[, 2]),
  travel = drawn(c("bus", "bus", "car", "foot", "train"), points[, 3]),
  stringsAsFactors = TRUE
)
write.csv(mixed, "mixed.csv", row.names = FALSE, quote = FALSE)
components <- function(fit) list(shares = unname(fit$eig[, 2]) / 100, first = unname(fit$ind$coord[, 1]))

results <- list(
  versions = c(R = R.version$version.string, sapply(c("cluster", "FactoMineR", "NbClust"), simplify = FALSE,
                                                    function(name) format(packageVersion(name)))),
  prcomp = list(variances = prcomp(points)$sdev^2, of_log1p_squares = prcomp(scale(log1p(numbers^2)))$sdev^2),
  kmeans = setNames(lapply(2:7, best_kmeans), 2:7),
  hclust = linkages,
  clusGap = list(d.power2 = list(
    logW = gap[, "logW"], gap = gap[, "gap"], SE.sim = gap[, "SE.sim"],
    best = list(Tibs2001SEmax = maxSE(gap[, "gap"], gap[, "SE.sim"], "Tibs2001SEmax"))
  )),
  NbClust = list(complete = list(
    k = 2:7, All.index = as.list(as.data.frame(vote$All.index)), Best.nc = as.list(vote$Best.nc[1, ])
  ), ward.D2 = list(one_index_at_a_time_k2_to_7 = each)),
  MCA = components(FactoMineR::MCA(mixed[, 3:5], ncp = 20, graph = FALSE)),
  FAMD = components(FactoMineR::FAMD(mixed, ncp = 20, graph = FALSE))
)
jsonlite::write_json(results, "reference.json", digits = NA, auto_unbox = TRUE)
