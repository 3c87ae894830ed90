version: 1
platform: moving
methods: default
cues: [polar, thermal, motion]
base_frame: chassis
publish_tf: false
odometry_topic: /ekf/odom
fix_topic: /gnss/fix
silence_s: 3.5
cameras:
  lwir:
    kind: polarimeter
    topic: /front/image_raw
    layout: [0, 135, 45, 90]
    format: mosaic
    calibration: polarimeter.npz
    camera_info: lens.yaml
    mount: {xyz_m: [1.2, 0.1, 1.8], rpy_deg: [0.5, 2.1, -1.0]}
    rate_hz: 50
    cut_rows: [0, 2]
    ignore: bonnet.png
    frame_id: front_optical
  visible:
    kind: visible
    focal_length_mm: 8
    sensor_width_mm: 6.4
    registration: registration.yaml
    time_offset_s: -0.012
    driver: {device: 127.0.0.1, pixel_format: Mono8, rate_hz: 20, features: ExposureAuto=Off, region: [0, 0, 128, 96], flip: horizontal, rotate_deg: 180}
stokes: {method: thesis, smoothing_passes: 2, repair_pixels: false, balance_analysers: false, saturation_counts: 16000}
polar_hypotheses: {method: local, threshold_sigma: 2.5, threshold_counts: 30, plane: p}
thermal_hypotheses: {method: global, threshold_sigma: 1.5, threshold_counts: 200}
motion_hypotheses: {method: thesis, threshold_sigmas: 4, min_interval_s: 0.1, epipolar_tolerance_px: 2, disc_radius_px: 20}
fusion:
  method: vote
  votes: 3
  max_age_s: 0.4
  max_regions: 10
  rates:
    motion: {hit_rate: 0.7, false_alarm_rate: 0.01, moving_only: true, independence: 1, graded: true}
recognition: {min_score: 0.2, detector_model: detector.onnx, window_model: polar_window.onnx, type_model: grey_window.onnx, working_pixels: 100000, providers: [CPUExecutionProvider]}
tracker: {start_score: 0.5, max_unseen_s: 2, show_unseen_s: 0.2, max_blind_s: 4, max_range_m: 120}
display: {trail_s: 5, plan_range_m: 60}
