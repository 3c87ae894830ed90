# The events that became certain at one frame. One is sent for every frame, even if it is empty.
std_msgs/Header header  # the image's stamp, and the rig's base frame
Event[] events          # oldest first
bool blind              # true if the frame could not be judged: no events then does not mean "no traffic"
float64 blind_seconds   # [s] the time since the array before, if traffic could have passed unseen in it
