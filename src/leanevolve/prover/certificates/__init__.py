"""Certificates for polynomial goals. The solvers are slow to import, so import these on demand."""
