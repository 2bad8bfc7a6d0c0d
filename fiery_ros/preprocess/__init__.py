"""Images to the network's input: decoded, undistorted, and resized or resampled."""
