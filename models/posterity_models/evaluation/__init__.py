"""How good forecasts are: scores, and backtests that apply them."""
