<?xml version="1.0" encoding="UTF-8"?>
<!-- For camera drivers and `ros2 bag play`: Fast DDS's default shared memory is smaller than one
     frame, and loses most of them. The network is left to the built-in transports, as
     ROS_LOCALHOST_ONLY would not close a UDP transport that was declared here. Their own shared
     memory is twice the socket buffer. -->
<dds xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <profiles>
    <transport_descriptors>
      <transport_descriptor>
        <transport_id>frames_shm</transport_id>
        <type>SHM</type>
        <maxMessageSize>4194304</maxMessageSize>
        <segment_size>25165824</segment_size>
      </transport_descriptor>
    </transport_descriptors>
    <participant profile_name="frames" is_default_profile="true">
      <rtps>
        <userTransports>
          <transport_id>frames_shm</transport_id>
        </userTransports>
        <useBuiltinTransports>true</useBuiltinTransports>
        <sendSocketBufferSize>4194304</sendSocketBufferSize>
        <listenSocketBufferSize>4194304</listenSocketBufferSize>
      </rtps>
    </participant>
  </profiles>
</dds>
