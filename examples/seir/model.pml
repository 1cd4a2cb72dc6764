# An SEIR epidemic in a town of 2,000, of whose new cases only a share is reported.
data reported: int[Day]

simulator seir(r0, incubation, illness, population, days) {
  susceptible[0] = population - 10
  exposed[0] = 0
  infectious[0] = 10
  for t in range(days) {
    infections ~ Binomial(susceptible[t], 1 - exp(-r0 / illness * infectious[t] / population))
    onsets[t] ~ Binomial(exposed[t], 1 / incubation)
    recoveries ~ Binomial(infectious[t], 1 / illness)
    susceptible[t + 1] = susceptible[t] - infections
    exposed[t + 1] = exposed[t] + infections - onsets[t]
    infectious[t + 1] = infectious[t] + onsets[t] - recoveries
  }
  return onsets
}

r0 ~ Uniform(1, 6)
reporting ~ Beta(2, 2)
cases ~ seir(r0, 2, 3, 2000, Day)     # 2 days of incubation and 3 of illness, on average
reported ~ Binomial(cases, reporting)
total_cases = sum(cases)
