# A Gaussian classifier. Most of `species` is empty, and those rows still show where the classes lie.
data species: Species[N]
data x: real[N, Feature] from "x*"

share ~ Dirichlet(ones(Species))
centre[Species, Feature] ~ Normal(0, 5)
spread[Feature] ~ HalfNormal(2)
for n in N {
  species[n] ~ Categorical(share)
  x[n] ~ Normal(centre[species[n]], spread)
}
