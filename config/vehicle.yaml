# A thermal camera on a vehicle. Copy it, and see docs/rig-file.md for every key.
platform: moving
cameras:
  lwir:
    kind: thermal             # for a polarimeter: `polarimeter`, and its `layout`
    topic: lwir/image_raw
    # camera_info: lwir.yaml  # else the camera_info topic beside the images
    # mount: {xyz_m: [1.5, 0, 1.65], rpy_deg: [0, 0, 0]}
  # visible:
  #   kind: visible
  #   topic: visible/image_raw
