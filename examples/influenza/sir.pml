# A chain-binomial epidemic that starts from one case. Returns the number ill at the end of each day.
simulator sir(contact, recovery, population, days) {
  susceptible[0] = population - 1
  ill[0] = 1
  for t in range(days) {
    cases ~ Binomial(susceptible[t], 1 - exp(-contact * ill[t] / population))
    recoveries ~ Binomial(ill[t], recovery)
    susceptible[t + 1] = susceptible[t] - cases
    ill[t + 1] = ill[t] + cases - recoveries
  }
  return ill[1:]
}
