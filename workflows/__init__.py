"""What users call, and the `tonti` command over it."""
