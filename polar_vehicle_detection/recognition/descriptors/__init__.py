"""Ways to describe a window. To add one, write its file and give it a line in `DESCRIPTORS`."""

DESCRIPTORS = {
    "hog": "hog:Hog",
    "angle-histogram": "angle_histogram:AngleHistogram",
    "polar-histogram": "polar_histogram:PolarHistogram",
    "centres-of-mass": "centres_of_mass:CentresOfMass",
    "angle-differences": "angle_differences:AngleDifferences",
    "clusters": "clusters:Clusters",
    "combined": "combined:Combined",
    "paper-hog": "paper_hog:PaperHog",
    "visual-words": "visual_words:VisualWords",
}
