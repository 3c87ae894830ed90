# A box in a camera's full-resolution pixels, where pixel i spans i to i + 1.
float64 x1  # [px] left
float64 y1  # [px] top
float64 x2  # [px] right
float64 y2  # [px] bottom
