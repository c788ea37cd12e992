"""The Study widget, and the study that a viewer has open."""
