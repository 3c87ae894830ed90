# What one vehicle did at one of the site's lines or zones.
std_msgs/Header header         # the stamp of the frame in which it happened; the array's may be later
uint32 id                      # the vehicle's first track id
string type                    # as in Track
string event                   # crossed, entered, left or stopped
string place                   # the line's or the zone's name in the rig
string direction               # of a crossing, such as leftward; else empty
bool has_speed                 # false without a calibration
float64 speed                  # [m/s]
bool has_box                   # false if the vehicle is not seen in the array's frame
Box box                        # [px] in the array's frame
