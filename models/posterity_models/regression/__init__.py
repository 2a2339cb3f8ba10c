"""Dynamic regression of one series: choose components, sample their variances, simulate ahead."""
