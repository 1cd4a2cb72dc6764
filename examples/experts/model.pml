# A mixture of experts: a gate that depends on the input chooses which line each row follows.
data x: real[N]
data y: real[N]
dim Expert = 2

gate_bias[Expert] ~ Normal(0, 3)
gate_slope[Expert] ~ Normal(0, 3)
intercept[Expert] ~ Normal(0, 5)
slope[Expert] ~ Normal(0, 5)
noise[Expert] ~ LogNormal(-1, 1)
for n in N {
  expert[n] ~ Categorical(softmax(gate_bias + gate_slope * x[n]))
  y[n] ~ Normal(intercept[expert[n]] + slope[expert[n]] * x[n], noise[expert[n]])
}
