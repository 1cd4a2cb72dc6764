# Robust regression: Student-t noise lets outliers be, and learns how heavy the tails are.
data x: real[N]
data y: real[N]

intercept ~ Normal(0, 10)
slope ~ Normal(0, 10)
noise ~ HalfNormal(5)
nu ~ Gamma(2, 0.1)
y ~ StudentT(nu, intercept + slope * x, noise)
