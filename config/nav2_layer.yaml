# The vehicles' swept occupancy as a layer of Nav2's local costmap. See docs/planning.md.
# Merge it into your own file: put fiery_layer after the layers that sense, and before inflation.
local_costmap:
  local_costmap:
    ros__parameters:
      global_frame: odom
      rolling_window: true  # Otherwise every message would resize the whole costmap.
      use_maximum: true  # 0 is no vehicle, never free: it must not erase other layers' obstacles.
      plugins: [fiery_layer, inflation_layer]
      fiery_layer:
        plugin: nav2_costmap_2d::StaticLayer
        map_topic: /fiery/costmap
        map_subscribe_transient_local: true
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
