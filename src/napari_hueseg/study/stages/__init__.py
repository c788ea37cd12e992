"""The stages from an image to its sums. Each is a function of a job, stored under its key."""
