# The effect of coaching on test scores in eight schools, partly pooled.
data effect: real[School] by "school"
data standard_error: real[School] by "school"

mu ~ Normal(0, 5)
tau ~ HalfCauchy(5)
z[School] ~ Normal(0, 1)    # each effect, in sds from the mean
theta = mu + tau * z
effect ~ Normal(theta, standard_error)
