"""A study: all of the user's work on a set of slides, kept in a folder."""
