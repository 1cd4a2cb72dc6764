# Predators and their prey, one birth, meal or death at a time.
data time: real[Count]
data animals: int[Count, 2] from ["prey", "predators"]

# The prey's food runs out at 400, so their number stays finite if the predators die out.
fn rates(x, birth, predation, death) {
  return [birth * x[0] * max(0, 1 - x[0] / 400), predation * x[0] * x[1], death * x[1]]
}

simulator populations(birth, predation, death, times) {
  path ~ gillespie(rates, [[1, 0], [-1, 1], [0, -1]], [50, 20], 0, times, birth, predation, death)
  return path
}

birth ~ LogNormal(log(1), 0.5)
predation ~ LogNormal(log(0.02), 0.5)
death ~ LogNormal(log(0.7), 0.5)
animals ~ populations(birth, predation, death, time)
