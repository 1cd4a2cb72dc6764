# The g-and-k distribution is easy to draw from, but has no density in closed form.
data x: real[N]

simulator g_and_k(location, scale, skew, kurtosis, count) {
  for n in range(count) {
    z ~ Normal(0, 1)
    value[n] = location + scale * (1 + 0.8 * tanh(skew * z / 2)) * (1 + z^2)^kurtosis * z
  }
  return value
}

location ~ Uniform(0, 10)
scale ~ Uniform(0, 5)
skew ~ Uniform(0, 5)
kurtosis ~ Uniform(0, 2)
x ~ g_and_k(location, scale, skew, kurtosis, N)
