# The height of seedlings: a baseline for each soil, and one slope for water. The data are simulated.
data soil: Soil[Plant]
data water: real[Plant] from "Water (ml)"
data height: real[Plant] from "Height (cm)"

baseline[Soil] ~ Normal(15, 10)
slope ~ Normal(0, 1)
noise ~ HalfNormal(5)
height ~ Normal(baseline[soil] + slope * water, noise)
