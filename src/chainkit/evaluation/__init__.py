"""Statistics, parse scores, calibration, coverage, homonymy and agreement. No I/O."""
