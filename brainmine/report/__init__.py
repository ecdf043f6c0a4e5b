"""Figures and the HTML page, drawn from the result files alone."""
