# One vehicle in one frame.
Box box                         # [px] in the primary camera
float64 score                   # [0 to 1]
string type                     # car, suv, lgv, hgv or unknown
float64[4] type_probabilities   # [0 to 1] of car, suv, lgv and hgv
string[] supporting_cues        # the cues that mark the box
