# Linear Stokes images, at the mosaic's size. Angles count anticlockwise from the image's horizontal.
# The unit is the camera's count, or band radiance under a radiometric calibration.
std_msgs/Header header   # the image's stamp, and the camera's optical frame
sensor_msgs/Image i      # [counts or radiance] 32FC1: (i0 + i45 + i90 + i135) / 2
sensor_msgs/Image q      # [unit of i] 32FC1: i0 - i90
sensor_msgs/Image u      # [unit of i] 32FC1: i45 - i135
sensor_msgs/Image valid  # mono8: 255 where q and u can be trusted, else 0; all 0 for a bad frame
sensor_msgs/Image noise  # [unit of i] 32FC1: 1 sigma of q and u; spans the frame, and may be coarser
