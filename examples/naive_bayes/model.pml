# Naive Bayes: given the folder of a message, its words appear independently.
data folder: Folder[Message]
data has: bool[Message, Word] from "has_*"

share ~ Dirichlet(ones(Folder))
chance[Folder, Word] ~ Beta(1, 1)
for m in Message {
  folder[m] ~ Categorical(share)
  has[m] ~ Bernoulli(chance[folder[m]])
}
