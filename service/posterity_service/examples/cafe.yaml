# Simulated, not real: a drifting level, a weekly pattern, 40 more cups on promotion days, noise.
name: demo-cafe
data: {source: cafe.csv, time: day, target: cups}
model:
  regressors: [promotion]
