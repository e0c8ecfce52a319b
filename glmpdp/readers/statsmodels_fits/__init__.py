"""Reading a statsmodels result: its terms, its records and its covariance."""
