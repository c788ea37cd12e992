"""What is measured: each assay gives sums that can be added, and the indices that follow."""
