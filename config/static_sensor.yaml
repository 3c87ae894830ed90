# A thermal camera on a mast. Copy it, and see docs/rig-file.md for every key.
platform: static
cameras:
  lwir:
    kind: thermal
    topic: lwir/image_raw
    # camera_info: lwir.yaml  # else the camera_info topic beside the images
    # mount: {xyz_m: [0, 0, 6], rpy_deg: [0, 10, 0]}  # positive pitch looks down
tracker:
  # latitude_deg: 55.9
  # longitude_deg: -3.3
  # heading_deg: 90
