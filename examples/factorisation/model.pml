# Matrix factorisation: a rating is the match of a viewer's tastes with a film's traits. Most pairs have no rating.
data rating: real[Viewer, Film] by "viewer", "film"
dim K = 3

taste[Viewer, K] ~ Normal(0, 1)
trait[Film, K] ~ Normal(0, 1)
noise ~ HalfNormal(1)
rating ~ Normal(taste @ transpose(trait), noise)
