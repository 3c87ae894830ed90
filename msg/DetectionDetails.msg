# What else was measured of the boxes in the DetectionArray with the same stamp.
# Each array has a row for each box, row after row, or is empty. NaN is a value that is not known.
std_msgs/Header header    # as the DetectionArray's
Box[] boxes               # [px]
float64[] edge_sigmas_px  # [px] 4 in a row: the 1-sigma error of x1, y1, x2 and y2
float64[] edges_hidden    # [0 to 1] 4 in a row: the probability that the object goes on past the edge
float64[] looming_per_s   # [1/s] 2 in a row: closing speed over distance, and its 1-sigma error
