"""Read someone else's checkpoint, calibrate, and give a verdict."""
