# The US unemployment rate in percent, 1959 to 2009, from the Bureau of Labor Statistics.
# Public domain; compiled by Skipper Seabold for statsmodels' `macrodata`.
name: demo-unemployment
data: {source: unemployment.csv, time: quarter, target: unemployment}
