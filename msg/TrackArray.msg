# The confirmed tracks at one frame.
std_msgs/Header header     # the image's stamp, and the rig's base frame (x forward, y left, z up)
Track[] tracks             # in no set order
bool velocity_over_ground  # false if velocities are relative to the moving platform
string[] live_cues         # the cues that could judge this frame
bool blind                 # true if the frame could not be judged: no tracks then does not mean "no vehicles"
