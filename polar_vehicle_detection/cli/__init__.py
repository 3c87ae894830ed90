"""The `pvd` command: one file for each verb."""
