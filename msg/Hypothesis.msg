# One cue's opinion of one frame, in its own camera's pixels. The fused one is in the primary camera's.
std_msgs/Header header        # the image's stamp, and the camera's optical frame
string cue                    # polar, thermal, motion, foreground or fused
uint32 image_width            # [px] of the full-resolution frame
uint32 image_height           # [px] of the full-resolution frame
sensor_msgs/Image confidence  # [0 to 255] mono8; 128 or more marks a pixel; spans the frame, and may be coarser
Box[] regions                 # [px] candidate vehicles
float64[] region_scores       # [0 to 1] one for each region
bool alive                    # false if the cue could not judge: an empty map then does not mean "no vehicles"
string blind_reason           # why it could not judge
float64 trust                 # [0 to 1] how well it could judge
string[] live_cues            # fused only: the cues that took part
sensor_msgs/Image support     # fused only: mono8 at the size of confidence; bit k is set where live_cues[k] marks
