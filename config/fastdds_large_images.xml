<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS's default shared memory holds 512 kB, so most raw images are lost in it. Give this to the
  cameras' drivers: export FASTRTPS_DEFAULT_PROFILES_FILE=/path/to/this/file
  Each process takes 128 MB of /dev/shm, of which a Docker container has only 64 MB by default.
  Its UDP transport uses every network interface, whatever ROS_LOCALHOST_ONLY says.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>134217728</segment_size>
      <port_queue_capacity>4096</port_queue_capacity>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>network</transport_id>
      <type>UDPv4</type>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
        <transport_id>network</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
