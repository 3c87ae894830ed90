# Takes source pixels to primary pixels; the first pixel's centre is (0, 0).
version: 1
source_size: [128, 96]
primary_size: [64, 48]
homography:
- [0.5, 0.0, 3.0]
- [0.0, 0.5, -2.0]
- [0.0, 0.0, 1.0]
