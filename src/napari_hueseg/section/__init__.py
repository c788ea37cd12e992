"""Finding the section on a slide, and what on it is not tissue."""
