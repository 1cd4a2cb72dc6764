# Gaussian-process regression: a smooth curve, seen through noise.
data x: real[N]
data y: real[N]

amplitude ~ HalfNormal(2)
length ~ LogNormal(0, 1)
noise ~ HalfNormal(1)
f ~ MvNormal(0, rbf(x, amplitude, length))
y ~ Normal(f, noise)
