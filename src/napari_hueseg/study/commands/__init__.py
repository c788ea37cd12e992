"""The commands of ``Study`` that change the user's work. Each is on disk when it returns."""
