"""Mine brain-disorder cohorts: from 4D scans to a validated biomarker report."""

__version__ = "0.1.0"
