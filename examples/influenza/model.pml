# Influenza at an English boarding school in 1978, with a simulator for a likelihood. The counts are from the BMJ.
import "sir.pml"

data in_bed: int[Day]       # of 763 boys, on each of 14 days

contact ~ Uniform(0, 5)     # infectious contacts for each case and day
recovery ~ Uniform(0, 1)    # the chance of recovering on a given day
r0 = contact / recovery
in_bed ~ sir(contact, recovery, 763, Day) with distance=euclidean
