# One tracked vehicle. Positions and velocities are along the axes of the array's header.frame_id.
uint32 id                       # the same for as long as the vehicle is tracked
Box box                         # [px] in the primary camera
float64 score                   # [0 to 1]
string type                     # car, suv, lgv, hgv or unknown
float64[4] type_probabilities   # [0 to 1] of car, suv, lgv and hgv
float64 seconds_unseen          # [s] since its last detection

bool has_position               # false without intrinsics: the fields of this block are then zero
geometry_msgs/Point position    # [m] the centre of its footprint
geometry_msgs/Vector3 velocity  # [m/s] see the array's velocity_over_ground
float64[36] covariance          # [m, m/s] row-major 6x6 over x, y, z, vx, vy, vz
geometry_msgs/Vector3 size      # [m] length, width and height
float64 heading                 # [rad] of its length, anticlockwise from x
float64 range_sigma             # [m] 1 sigma of the range along the ground from the camera

bool has_geographic             # false unless the platform's place and heading are known
float64 latitude                # [deg] WGS 84
float64 longitude               # [deg] WGS 84
float64 altitude                # [m] above the WGS 84 ellipsoid
