"""What is learned across subjects: preparation, models and miners."""
