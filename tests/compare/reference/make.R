# Writes expected.json, which the tests of compare read. Run in this folder: Rscript make.R (R 4.2.2).
set.seed(17)
numbers <- function(x) paste0("[", paste(sprintf("%.15g", x), collapse = ", "), "]")
entry <- function(name, x) sprintf('"%s": %s', name, numbers(x))

count <- c(0, 1, 2, 5, 10, 23, 74, 467, 12345, 2500000)
base <- c(1200, 71, 35560, 800, 4567, 100000, 38800000, 318900000, 250000, 9e9)
limits <- sapply(seq_along(count), function(n) poisson.test(count[n], base[n], count[n] / base[n])$conf.int)

a <- c(0, 0, 1, 5, 10, 11, 74, 351, 3, 7, rpois(50, 10^runif(50, 0, 4)))
b <- c(0, 4, 0, 5, 10, 23, 46, 397, 1, 0, rpois(50, a[11:60] + 1))
base_a <- c(1, 1, 3, 1, 2, 800, 38.8, 476.6, 1, 1, round(runif(50, 90, 110)))
base_b <- c(1, 1, 1, 1, 1, 3011, 27, 543.2, 3, 999, round(runif(50, 90, 110)))
p <- sapply(seq_along(a), function(n) {
  if (a[n] + b[n] == 0) 1 else poisson.test(c(a[n], b[n]), c(base_a[n], base_b[n]))$p.value
})

year <- c(2011:2016, 2018)
events <- c(120, 95, 160, 141, 210, 180, 260)
people <- c(50, 51, 51, 53, 54, 56, 57) * 1000
fit <- summary(glm(events ~ year + offset(log(people)), quasipoisson, control = list(epsilon = 1e-14)))

x <- round(rnorm(12, 70, 8), 1)
y <- round(rnorm(30, 66, 3), 1)

writeLines(c("{", paste(collapse = ",\n", c(
  entry("count", count), entry("base", base), entry("low", limits[1, ]), entry("high", limits[2, ]),
  entry("a", a), entry("b", b), entry("base_a", base_a), entry("base_b", base_b), entry("p", p),
  entry("stands", p.adjust(p, "BH") <= 0.05),
  entry("year", year), entry("events", events), entry("people", people),
  entry("slope_and_p", fit$coefficients["year", c(1, 4)]),
  entry("x", x), entry("y", y), entry("x_limits", t.test(x)$conf.int), entry("welch", t.test(x, y)$p.value)
)), "}"), "expected.json")
