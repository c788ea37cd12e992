"""The Bone widget's pages: one for each of the user's steps."""
