"""ROI files."""
