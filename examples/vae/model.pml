# A variational autoencoder: a network turns each image's short code into the darkness of its pixels, from 0 to 16.
# The images are scikit-learn's copy of E. Alpaydin's handwritten digits (1998), from the UCI repository.
# python make_data.py
# ppl fit model.pml --data data.csv --method vi --family amortized --point inner,bias,outer,paper
data ink: int[Image, Pixel] from "pixel_*"
dim Code = 6
dim Hidden = 48

inner[Code, Hidden] ~ Normal(0, 1)
bias[Hidden] ~ Normal(0, 1)
outer[Hidden, Pixel] ~ Normal(0, 1)
paper[Pixel] ~ Normal(0, 3)

code[Image, Code] ~ Normal(0, 1)
hidden = tanh(code @ inner + bias)
ink ~ Binomial(16, logit=hidden @ outer + paper)
