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
# The thesis gives no thresholds. docs/cues.md says how these were chosen.
polar_hypotheses: {method: local, plane: q}
thermal_hypotheses: {method: local}
motion_hypotheses: {method: thesis}
fusion: {method: vote, votes: 2}
recognition: {method: regions}
