# Gaussian-process classification: the log-odds are a smooth function of the input.
data x: real[N]
data y: bool[N]

amplitude ~ HalfNormal(3)
length ~ LogNormal(0, 0.5)
f ~ MvNormal(0, rbf(x, amplitude, length))
y ~ Bernoulli(sigmoid(f))
