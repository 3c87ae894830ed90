# The methods of Kundegorski et al. (2016), as published. To use them with your own camera,
# put `methods: paper` and `platform: static` in your rig file.
platform: static
cameras:
  lwir:
    kind: thermal

cues: [foreground]
foreground: {method: paper, threshold_sigmas: 3}
fusion: {method: vote, votes: 1}
recognition: {method: candidates, window_model: paper_vehicle, type_model: paper_type}
tracker: {method: paper, state: plane}
