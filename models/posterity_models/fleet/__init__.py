"""Many series as one population.

1. `survey` measures each member alone: its size, its volatility and its coefficients.
2. `hierarchy` fits those measurements to the members' groups and attributes, in PyMC.
3. `variances` learns a population of variances, and `importance` fits each member under both.

`pooling` runs the three. `population` is what they leave for new members, effects and shocks.
"""
