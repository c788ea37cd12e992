"""Bone, osteoid and cortex."""
