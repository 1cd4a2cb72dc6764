# A network with one hidden layer, and a posterior over its weights.
# ppl fit model.pml --data data.csv --method vi --batch 50
data x: real[N]
data y: real[N]
dim Hidden = 16

slope[Hidden] ~ Normal(0, 2)
offset[Hidden] ~ Normal(0, 4)
weight[Hidden] ~ Normal(0, 0.5)
bias ~ Normal(0, 1)
noise ~ HalfNormal(0.5)
for n in N {
  curve[n] = bias + weight @ tanh(slope * x[n] + offset)
}
y ~ Normal(curve, noise)
