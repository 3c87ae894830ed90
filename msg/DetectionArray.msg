# The vehicles of one frame, weak ones included: cut by score.
std_msgs/Header header  # the image's stamp, and the primary camera's optical frame
uint32 image_width      # [px]
uint32 image_height     # [px]
Detection[] detections  # best first
string[] live_cues      # the cues that could judge this frame
bool blind              # true if the frame could not be judged: no detections then does not mean "no vehicles"
