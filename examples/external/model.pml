# A population under the Ricker map, counted with error. The simulator is in simulators.py.
extern simulator ricker(growth, noise, years) -> int[years]

data count: int[Year]

growth ~ Uniform(0, 2)
noise ~ Uniform(0, 0.6)
count ~ ricker(growth, noise, Year)
