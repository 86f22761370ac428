"""What a validator asks of a fit: convergence, intervals, drift, back-tests, sensitivity, fairness."""
