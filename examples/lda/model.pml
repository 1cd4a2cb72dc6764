# Latent Dirichlet allocation: each document mixes a few topics, and each topic favours a few words.
# ppl fit model.pml --data data.csv --method vi --batch 1000
data document: Document[Token]
data word: Word[Token]
dim Topic = 5

usage[Topic] ~ Dirichlet(0.1 * ones(Word))
shares[Document] ~ Dirichlet(ones(Topic))
for n in Token {
  topic[n] ~ Categorical(shares[document[n]])
  word[n] ~ Categorical(usage[topic[n]])
}
