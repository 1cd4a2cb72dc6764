# Logistic regression: the log-odds of passing are linear in the features.
data x: real[N, Feature] from "x*"
data passed: bool[N]

intercept ~ Normal(0, 5)
weight[Feature] ~ Normal(0, 2.5)
passed ~ Bernoulli(sigmoid(intercept + x @ weight))
