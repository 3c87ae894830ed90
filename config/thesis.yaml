# The methods of Dickson (2015), chapter 7, as published. To use them with your own cameras,
# put `methods: thesis` in your rig file.
platform: moving
cameras:
  lwir:
    kind: polarimeter
    layout: [0, 135, 45, 90]  # the LDDRS camera's: the thesis camera's is not known
  visible:
    kind: visible

cues: [polar, thermal, motion]
stokes: {method: thesis, repair_pixels: false}
# The thesis gives no thresholds. These were tuned on the simulator, where its global thresholds
# vote better than its local ones (`method: local`); see docs/cues-measured.md.
polar_hypotheses: {method: global, plane: q, threshold_sigma: 2}
thermal_hypotheses: {method: global, threshold_sigma: 1.3}
motion_hypotheses: {method: thesis, disc_radius_px: 50}
fusion: {method: vote, votes: 2}
recognition: {method: regions}
