"""Opening images and slides: a module for each format."""
