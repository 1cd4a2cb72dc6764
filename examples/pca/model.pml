# Probabilistic principal components: each row is a linear map of a few hidden scores, plus noise.
data x: real[N, D] from "x*"
dim K = 2

offset[D] ~ Normal(0, 5)
loading[D, K] ~ Normal(0, 2)
noise ~ HalfNormal(1)
for n in N {
  score[n, K] ~ Normal(0, 1)
  x[n] ~ Normal(offset + loading @ score[n], noise)
}
