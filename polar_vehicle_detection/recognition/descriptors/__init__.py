"""Ways to describe a window. To add one, write its class and give it a line in `DESCRIPTORS`."""

DESCRIPTORS = {
    "hog": "thesis_histograms:Hog",
    "angle-histogram": "thesis_histograms:AngleHistogram",
    "polar-histogram": "thesis_histograms:PolarHistogram",
    "centres-of-mass": "thesis_histograms:CentresOfMass",
    "angle-differences": "thesis_histograms:AngleDifferences",
    "clusters": "clusters:Clusters",
    "combined": "thesis_histograms:Combined",
    "paper-hog": "paper_hog:PaperHog",
    "visual-words": "visual_words:VisualWords",
}
