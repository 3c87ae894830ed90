"""The Kalman filters of a track's box and of its place in 3D."""
