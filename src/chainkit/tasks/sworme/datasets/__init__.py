"""SWORME datasets: alternations, usages, splits and token partitioning."""
