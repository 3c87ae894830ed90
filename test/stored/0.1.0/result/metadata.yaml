rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data: null
  duration:
    nanoseconds: 300000000
  files:
  - duration:
      nanoseconds: 300000000
    message_count: 16
    path: bag.mcap
    starting_time:
      nanoseconds_since_epoch: 1000000000000
  message_count: 16
  relative_file_paths:
  - bag.mcap
  ros_distro: rosbags
  starting_time:
    nanoseconds_since_epoch: 1000000000000
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 4
    topic_metadata:
      name: /hypotheses/fused
      offered_qos_profiles: []
      serialization_format: cdr
      type: polar_vehicle_detection/msg/Hypothesis
      type_description_hash: 
        RIHS01_986a2c8936f22071ef4703de1606d80627c4d6dafbe689ef30dd9ceb0142fa3c
  - message_count: 4
    topic_metadata:
      name: /detections
      offered_qos_profiles: []
      serialization_format: cdr
      type: polar_vehicle_detection/msg/DetectionArray
      type_description_hash: 
        RIHS01_a5170e95de84f71a847880d376bfaa07549b6f02d5c57ac8d1d68a0a50682a52
  - message_count: 4
    topic_metadata:
      name: /tracks
      offered_qos_profiles: []
      serialization_format: cdr
      type: polar_vehicle_detection/msg/TrackArray
      type_description_hash: 
        RIHS01_02347dd061058b3036585990973448dcb3440028213a45096ada1260ded25ba2
  - message_count: 4
    topic_metadata:
      name: /markers
      offered_qos_profiles: []
      serialization_format: cdr
      type: visualization_msgs/msg/MarkerArray
      type_description_hash: 
        RIHS01_86cb8800b6fb05b5eff1abd7a56f62a5641d3ae9a1c29e78e67e704f1d067dcf
  version: 9
