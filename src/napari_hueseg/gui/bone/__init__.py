"""The Bone widget."""
