"""What is measured at a pixel and around it."""
