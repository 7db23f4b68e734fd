"""The front door, and the one table that says which parts belong to each family."""
