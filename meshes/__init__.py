"""Files and arrays as fields on complexes, and sample data."""
