# A mixture of Gaussians, each with its own mean and covariance.
data x: real[N, D] from "x*"
dim K = 3

share ~ Dirichlet(ones(K))
for k in K {
  centre[k] ~ MvNormal(zeros(D), 25 * eye(D))
  precision[k] ~ Wishart(D + 2, eye(D))
}
for n in N {
  cluster[n] ~ Categorical(share)
  x[n] ~ MvNormal(centre[cluster[n]], precision=precision[cluster[n]])
}
