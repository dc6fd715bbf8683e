"""Images in any format, with their axes, channels and calibration."""
