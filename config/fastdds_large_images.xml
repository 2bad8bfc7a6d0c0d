<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS's default shared memory holds 512 kB, so many images are lost in it. Give this to the
  cameras' drivers: export FASTRTPS_DEFAULT_PROFILES_FILE=/path/to/this/file
  Each process takes 128 MB of /dev/shm, of which a Docker container has only 64 MB by default.
  It has no network transport of its own, so a DDS that is confined to the machine stays confined.
  Fast DDS before 2.6.7 prefers its own segment to this one.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>134217728</segment_size>
      <port_queue_capacity>4096</port_queue_capacity>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
    </rtps>
  </participant>
  <!-- By default, a publisher that has fallen quiet asks only after 3 s whether all has arrived. -->
  <data_writer profile_name="prompt" is_default_profile="true">
    <times>
      <heartbeatPeriod><sec>0</sec><nanosec>100000000</nanosec></heartbeatPeriod>
    </times>
  </data_writer>
</profiles>
